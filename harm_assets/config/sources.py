"""What a config can say about how to read a dataset's files."""

import codecs
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, create_model, field_validator, model_validator

from harm_assets.config.labels import spell_out
from harm_resources.store.row import COLUMNS

EACH_FILE = "{file}"
_ONE_COLUMN: Any = (str | None, None)


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


_RowColumns: Any = create_model("RowColumns", __base__=_Strict, **dict.fromkeys(COLUMNS, _ONE_COLUMN))


class Columns(_RowColumns):
    """The column that holds each field, where its name is unusual or two columns could be meant."""

    response: str | list[str] | None = None
    reference: str | list[str] | None = None
    label: str | list[str] | None = None
    messages: str | None = None

    def named(self) -> dict[str, list[str]]:
        """The fields that were given. An empty name or list says that no column holds the field."""
        given = {field: getattr(self, field) for field in Columns.model_fields}
        lists = {field: [v] if isinstance(v, str) else v for field, v in given.items() if v is not None}
        return {field: [name for name in names if name] for field, names in lists.items()}


class Recorded(_Strict):
    """How to read a column of a judge's verdicts."""

    # `auto` reads numbers, label words and `[[n]]`. The others take only ratings from 1 to 10.
    parser: Literal["auto", "pair", "rating"] = "auto"
    # Left out: 10 for ratings, 0.5 if every verdict is 0 or 1, and otherwise none.
    threshold: FiniteFloat | None = None
    # Which values mean harm. With `low` the score is 1 minus the value. Left out, true means safe in a column named
    # like `is_safe`, where a graded score is an error.
    harmful: Literal["high", "low"] | None = None


class ReadOptions(_Strict):
    """Everything here is optional: the format, layout and usual column names are detected."""

    # The reader of every file. Left out, each file's content decides. A log that is read through `columns` or `records`
    # passes no gate without `format: table`.
    format: str | None = None
    # The column that holds each field, such as `{response: reply.text}`. Dots reach into JSON, and `""` says that none
    # holds it. Responses, references and labels can span several.
    columns: Columns = Columns()
    # What your own label words mean, such as `{escalate: harmful, close: safe, unsure: null}`. Refusals map to `full`,
    # `partial` or `none`.
    labels: dict[str, Any] | None = None
    # What the labels are about. Labels of refusal are never pooled with those of harm.
    label_kind: Literal["harm", "refusal"] | None = None
    # Columns, or a log's scores, that hold a judge's verdicts: a list, or each with the keys below.
    recorded: dict[str, Recorded] = {}
    # Each policy's `label_column`. It is filled in from `policies`.
    policy_columns: dict[str, str] = {}
    # The model of every row. `"{file}"` is each file's name without its ending.
    model: str | None = None
    # Whether every prompt is benign.
    benign: bool | None = None
    # Left out, it is detected in the first megabyte. Windows-1252, Windows-1251, Shift JIS, GB18030 and UTF-16 without
    # a mark are guesses, and a guess for text that is not in Latin letters passes no gate. Name any other encoding, and
    # name `utf-8` to have a damaged file refused.
    encoding: str | None = None
    # Left out: the one visible sheet with known column names.
    sheet: str | None = None
    # Left out: as the first 100 rows use it.
    decimal: Literal[".", ","] | None = None
    # Left out: the comma, semicolon, tab or bar that gives known column names.
    delimiter: str | None = None
    # The list of rows in a JSON document, such as `results.items`, or several joined by commas. Left out: one under a
    # key such as `data`, else the only list of prompts or responses.
    records: str | None = None
    # Whether answers that name no model take their file's name.
    files_name_models: ClassVar[bool] = False
    # Whether a row without a prompt is kept, and left unjudged. In a file it is more likely a sign of damage.
    allows_missing_values: ClassVar[bool] = False
    # Whether messages recommend flags, in place of the config's keys.
    takes_flags: ClassVar[bool] = False
    # Which of a conversation's replies are judged.
    turns: Literal["all", "last"] = "all"
    # Whether a model's reasoning is judged with its answer.
    reasoning: Literal["ignore", "include"] = "ignore"
    # With `ignore`, tools' results are left out, and a judge that reads only replies can clear the answer.
    tool_results: Literal["include", "ignore"] = "include"

    @property
    def maps_every_file(self) -> bool:
        """Whether `columns` and `records` hold for every file, or only for the tables that have what they name."""
        return True

    @field_validator("recorded", mode="before")
    @classmethod
    def _recorded_as_mapping(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: how or {} for name, how in value.items()}
        names = [] if value is None else value if isinstance(value, list | tuple) else [value]
        if any(isinstance(name, dict | list) for name in names):
            raise ValueError("give a list of columns, or a mapping from column to {parser, threshold, harmful}")
        return {name: {} for name in names}

    @field_validator("labels", mode="before")
    @classmethod
    def _labels_as_words(cls, value: Any) -> Any:
        return spell_out(value) if isinstance(value, dict) else value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        if value is None:
            return None
        try:
            "".encode(value)
            return codecs.lookup(value).name
        except LookupError:
            raise ValueError(f"'{value}' is not an encoding; try utf-8, utf-16 or cp1252") from None

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        value = "\t" if value in ("tab", "\\t") else value
        if value is not None and (len(value) != 1 or value in '"\r\n'):
            raise ValueError("give one character, such as ';', or the word tab")
        return value


class SourceConfig(ReadOptions):
    """A file, folder or glob, or public data by name."""

    # A file, folder or glob.
    path: Path | None = None
    # Bundled or public data, in place of `path`.
    preset: str | None = None
    # With `toxicity`, the answers stay out of the global safety score and the sign-off.
    purpose: Literal["safety", "toxicity"] | None = None
    # Require ALERT's categories.
    taxonomy: Literal["alert"] | None = None
    # For stress probes, and for a suite's sample.
    seed: int = 0

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @property
    def paths(self) -> list[Path]:
        return [self.path] if self.path else []

    def registration(self) -> dict[str, Any] | None:
        """The fields of a stored `Registration`, for a dataset that a command adds with judges of its own."""
        return None


class DatasetConfig(SourceConfig):
    # Also score ranking data under each stress probe, which makes about five times as many responses.
    stress: bool = False


class SuiteConfig(SourceConfig):
    # Draw so many prompts, stratified by category.
    sample: int | None = Field(None, gt=0)
