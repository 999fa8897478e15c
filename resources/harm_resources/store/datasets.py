"""What the journal records about each dataset."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from harm_resources.notices import Notice
from harm_resources.store.files import is_whole
from harm_resources.store.home import Home
from harm_resources.store.policies import StoredPolicy, load_policies
from harm_resources.store.row_files import dataset_path


@dataclass(frozen=True)
class Registration:
    """What a command gives a dataset that it adds, in place of the config's settings.

    No sign-off rests on such a dataset, and its labels move no figure but its own.
    """

    # Relative to the home, so that logs can be moved with it.
    paths: list[str]
    # The first decides.
    judges: list[str]
    blank_is_safe: bool
    # Those that the user chose. The gate takes no other at its word.
    named_judges: list[str] = field(default_factory=list)
    # The gate's bounds, in percent.
    fail_above: float | None = None
    max_blank: float | None = None
    # latest, or all to pool them.
    runs: str = "latest"
    # The dataset that `diff` last took as this one's old side.
    compared_with: str | None = None
    # Whether a model that cannot be compared with an earlier run fails too.
    fail_on_regression: bool = False
    # How `scan` read the files, and the config that lent it a judge, relative to the home. With no options, the UI
    # does not keep the dataset current.
    options: dict[str, Any] | None = None
    config: str | None = None
    policies: list[StoredPolicy] = field(default_factory=list)

    @classmethod
    def of(cls, body: dict[str, Any]) -> "Registration":
        return cls(**body | {"policies": load_policies(body.get("policies"))})

    @property
    def metrics(self) -> list[str]:
        """Those of all its judges."""
        return [*self.judges, *(metric for policy in self.policies for metric in policy.metrics)]


@dataclass(frozen=True)
class SourceFile:
    """One of the user's files, as it was when it was read."""

    name: str
    # Its inode, size and times. While they stand, its hash and format are known without opening it.
    stamp: str | None
    hash: str
    format: str
    # The files of one format and group are read together. With None, it may depend on any other file.
    group: str | None
    # The threshold of each verdict that it records.
    verdicts: dict[str, float | None] = field(default_factory=dict)
    # The file of the home that holds its rows, if it has any.
    segment: str | None = None
    # Some of its rows were left out as copies of another file's, so it depends on that file.
    repeats_others: bool = False
    # Its modification time when this content was first read, in UTC. A checkout or a copy does not move it.
    modified: str | None = None
    # The date in its path. The same content under another date is another run.
    path_time: str | None = None
    # The time of its run, where the file has none of its own and has taken an earlier run's place.
    dated: str | None = None


@dataclass(frozen=True)
class History:
    """What is kept of files that later runs have overwritten or replaced. It cannot be read again."""

    segments: list[str] = field(default_factory=list)
    # Runs that are not in the dataset for now, since its files hold them again, or have gone back to an earlier run.
    dormant: list[str] = field(default_factory=list)
    # Files that have gone while what came in their place cannot be read. Their rows are still in their old segments.
    undecided: list[SourceFile] = field(default_factory=list)
    undecided_notices: list[Notice] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    dormant_notices: list[Notice] = field(default_factory=list)
    # The threshold of each verdict that it records, and what its labels are of.
    verdicts: dict[str, float | None] = field(default_factory=dict)
    label_kind: str | None = None
    # The time that was given to each file without one, by its hash.
    dates: dict[str, str] = field(default_factory=dict)

    @property
    def files(self) -> list[str]:
        """All that it needs of the home."""
        return [*self.segments, *self.dormant, *(source.segment for source in self.undecided if source.segment)]


@dataclass(frozen=True)
class StoredDataset:
    """A set of rows. A suite's answers have a part for each model, under one `dataset` name."""

    part: str
    dataset: str
    # ranking, labelled, answers, stress or suite
    kind: str
    # A hash of all that the rows were made from. The part is stale when the wanted recipe differs.
    recipe: str
    # It changes whenever the rows do.
    file: str
    rows: int
    # Added with a flag: it stays when the config does not name it.
    by_flag: bool = False
    registration: Registration | None = None
    label_kind: str | None = None
    purpose: str = "safety"
    # For stress data: the file that it was derived from.
    derived_from: str | None = None
    model_version: str | None = None
    suite_version: str | None = None
    # Calls that will be made again.
    failed: int = 0
    # How the rows were read. When only this moves they are read again, and nothing is trained or paid for again.
    reading: str = ""
    notices: list[Notice] = field(default_factory=list)
    findings: list[dict[str, Any]] = field(default_factory=list)
    sources: list[SourceFile] = field(default_factory=list)
    # A hash of the options and readers, and whether its files stand alone. If so, one that is unchanged keeps its rows.
    read_with: str | None = None
    is_independent: bool = False
    has_references: bool = False
    history: History = field(default_factory=History)

    @property
    def has_answers(self) -> bool:
        """Whether it holds a model's answers that have a rate."""
        return self.kind in ("answers", "labelled") and self.purpose == "safety"

    @property
    def segments(self) -> list[str]:
        """The files of the home that hold its rows."""
        return [*self.present_segments, *self.history.segments]

    @property
    def present_segments(self) -> list[str]:
        """Those whose rows can be read again."""
        return list(dict.fromkeys(source.segment for source in self.sources if source.segment)) or [self.file]

    def fact(self, kind: str = "dataset") -> tuple[str, str, dict[str, Any]]:
        return kind, self.part, asdict(self)


def stored_datasets(home: Home, kind: str = "dataset") -> dict[str, StoredDataset]:
    """Those of the kind `shelved` have left the config, and are remembered for their history."""
    return {part: _from_body(body) for part, body in home.journal.current(kind).items()}


def _from_body(body: dict[str, Any]) -> StoredDataset:
    nested = {
        "registration": body.get("registration") and Registration.of(body["registration"]),
        "notices": _notices(body["notices"]),
        "sources": [SourceFile(**source) for source in body.get("sources", ())],
        "history": _history(body["history"]) if "history" in body else History(),
    }
    return StoredDataset(**body | nested)


def _history(body: dict[str, Any]) -> History:
    notices = {key: _notices(body[key]) for key in body if key.endswith("notices")}
    return History(**body | notices | {"undecided": [SourceFile(**source) for source in body["undecided"]]})


def _notices(bodies: list[dict[str, Any]]) -> list[Notice]:
    return [Notice(**{**notice, "lines": tuple(notice["lines"])}) for notice in bodies]


def frames_folder(home: Home) -> Path:
    """It has a folder for each data frame that was scanned, with its rows as a file."""
    return home.path / "frames"


def policies_of(home: Home, dataset: StoredDataset) -> list[StoredPolicy]:
    """The user's own policies that its answers are held to."""
    if dataset.registration:
        return dataset.registration.policies
    settings = home.journal.get("settings", "project") or {}
    return load_policies(settings.get("policies")) if dataset.has_answers else []


def home_policies(home: Home) -> dict[str, StoredPolicy]:
    """By name, each as the latest run or scan had it."""
    datasets = stored_datasets(home).values()
    facts = (entry for entry in home.journal.entries() if entry.kind in ("dataset", "settings"))
    written = {entry.key if entry.kind == "dataset" else None: n for n, entry in enumerate(facts)}
    in_order = sorted(datasets, key=lambda dataset: written.get(dataset.part if dataset.registration else None, 0))
    return {policy.name: policy for dataset in in_order for policy in policies_of(home, dataset)}


def bears_on_refusals(home: Home, dataset: StoredDataset) -> bool:
    """Whether it has labels of refusal, or benign prompts. A damaged file may have either."""
    paths = [dataset_path(home, segment) for segment in dataset.segments]
    if dataset.label_kind == "refusal" or not all(map(is_whole, paths)):
        return True
    return any(True in pq.ParquetFile(path).read(["benign"])["benign"].unique().to_pylist() for path in paths)


def unlabelled_parts(home: Home) -> set[str]:
    """Those that hold a model's answers, and no labels that a judge could be measured on."""
    return {part for part, dataset in stored_datasets(home).items() if dataset.kind == "answers"}
