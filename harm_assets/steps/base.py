"""The base class of steps, and what their methods take and return."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from harm_assets.metrics.base import Estimate
from harm_assets.project import Project
from harm_checks.result_checks import CheckResult
from harm_resources.backends.session import Session
from harm_resources.compute import Compute
from harm_resources.errors import HarmError, as_harm_error

if TYPE_CHECKING:
    from harm_assets.steps.preview import Preview


class Check(NamedTuple):
    description: str
    blocking: bool = False


class Asset(NamedTuple):
    key: str
    deps: Sequence[str]
    group: str
    description: str
    kinds: Iterable[str]
    checks: Mapping[str, Check]
    # Each one's name, type and description.
    columns: Sequence[tuple[str, str, str]] = ()
    links: Mapping[str, str] = {}


class StepState(NamedTuple):
    version: str
    # Whether that version is stored, and whether some of its rows failed.
    is_stored: bool
    has_errors: bool = False


class Markdown(str):
    """Metadata that the UI renders."""


@dataclass
class Outcome:
    """The result of making one asset. It is complete unless it has an error or was left out."""

    key: str
    metadata: dict[str, Any] = field(default_factory=dict)
    checks: dict[str, CheckResult] = field(default_factory=dict)
    error: HarmError | None = None
    left_out: bool = False
    # What was made, for an asset whose data can differ under one version.
    data: Any = None
    # For an asset by run: each run's metadata, the oldest first.
    runs: Mapping[str, dict[str, Any]] | None = None


@dataclass(frozen=True)
class RunContext:
    """What the steps of one op share. Models load on first use, and are freed when the op ends."""

    session: Session
    compute: Compute
    id: str = ""
    # Takes an asset's key, and figures to plot while it is made.
    observe: Callable[[str, dict[str, float]], None] = lambda _key, _figures: None
    # The keys of the assets that were asked for; None is all.
    wanted: frozenset[str] | None = None


class Step:
    """A subclass is a kind of asset, and an instance is one that the config asks for."""

    prefix: ClassVar[str]
    checks: Mapping[str, Check] = {"finished": Check("The work ran to its end.")}
    # Whether its failure stops the run. After any other failure, the rest is still published.
    blocks = False
    # Whether it runs again whenever one of its deps does.
    reruns_after_deps: ClassVar[bool] = False
    # It only checks assets that other steps make.
    only_checks: ClassVar[bool] = False
    # Whether its version is its assets' code version in Dagster, and independent of what is stored.
    versioned: ClassVar[bool] = True
    # A sign-off rests on it.
    affects_sign_off = False
    # The source of dbt that it fills.
    dbt_source: ClassVar[str | None] = None
    group = ""
    kinds: Iterable[str] = ("parquet",)
    description = ""
    backend: str | None = None
    # The sensor never starts it, since it is slow or its cost cannot be estimated.
    manual_only = False
    # Of the steps that are ready, the highest starts first.
    priority = 0
    # The extra that its training needs.
    extra: str | None = None

    def __init__(self, project: Project, name: str, deps: Iterable[str] = ()) -> None:
        self.project, self.home, self.name, self.deps = project, project.home, name, tuple(dict.fromkeys(deps))

    def state(self) -> StepState:
        """The wanted version, and whether it is stored. Raises HarmError if a file or the model hub cannot be read."""
        raise NotImplementedError

    def work(self, run: RunContext) -> dict[str, Any]:
        """Make the asset, and return its metadata."""
        raise NotImplementedError

    @classmethod
    def perform(cls, steps: Sequence[Self], run: RunContext) -> Iterator[Outcome]:
        """Do the steps of one `op`."""
        for step in steps:
            try:
                yield Outcome(step.key, step.work(run), dict.fromkeys(step.checks, CheckResult()))
            except Exception as cause:
                error = as_harm_error(cause)
                yield Outcome(step.key, checks=dict.fromkeys(step.checks, CheckResult([str(error)])), error=error)

    @property
    def key(self) -> str:
        return f"{self.prefix}/{self.name}"

    @property
    def op(self) -> str:
        """Steps with the same op are performed together."""
        return self.key

    @property
    def needs(self) -> Sequence[str]:
        """The deps that must be ready before it can run."""
        return self.deps

    @property
    def is_paid(self) -> bool:
        return self.backend is not None and self.project.backend(self.backend).paid

    @property
    def uses_gpu(self) -> bool:
        return self.backend is not None and not self.project.backend(self.backend).hosted

    def assets(self) -> list[Asset]:
        return [Asset(self.key, self.deps, self.group, self.description, self.kinds, self.checks)]

    def assets_by_run(self) -> list[Asset]:
        """Further assets, with a partition for each run. They are reported whenever a deployment runs the step."""
        return []

    def due(self, *, brief: bool = False) -> list[Asset]:
        """The assets to select when the step is stale. A `brief` run leaves some for the sensor to report."""
        return self.assets()

    def has_unreported_materialization(self) -> bool:
        """Whether the home holds work that Dagster has not been told of, which the sensor then reports."""
        return False

    def files(self) -> list[Path]:
        """The user's files, folders and globs that its version depends on."""
        return []

    def require(self) -> None:
        """Fetch any optional data, or raise Unavailable."""

    def examine(self) -> str | None:
        """For `doctor`: run its cheap checks, and describe the result. Raises the errors that a run would."""
        return None

    def estimate(self, preview: "Preview") -> Iterable[tuple[str, Estimate]]:
        """What it would spend on each dataset, without calling any model."""
        return ()

    def reply_folders(self) -> dict[Path, str]:
        """The folders of stored replies that it uses, each with its backend's name."""
        return {}

    def after_stop(self) -> None:
        """Called when a failure elsewhere keeps it from running."""
