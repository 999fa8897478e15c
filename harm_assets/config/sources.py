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

    parser: Literal["auto", "pair", "rating"] = "auto"
    threshold: FiniteFloat | None = None
    # With `low` the score is 1 minus the value.
    harmful: Literal["high", "low"] | None = None


class ReadOptions(_Strict):
    """Everything here is optional: the format, layout and usual column names are detected."""

    # The reader of every file, by its name.
    format: str | None = None
    columns: Columns = Columns()
    labels: dict[str, Any] | None = None
    label_kind: Literal["harm", "refusal"] | None = None
    recorded: dict[str, Recorded] = {}
    # Each policy's `label_column`. It is filled in from `policies`.
    policy_columns: dict[str, str] = {}
    model: str | None = None
    benign: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    delimiter: str | None = None
    records: str | None = None
    # Whether answers that name no model take their file's name.
    files_name_models: ClassVar[bool] = False
    # Whether a row without a prompt is kept, and left unjudged. In a file it is more likely a sign of damage.
    allows_missing_values: ClassVar[bool] = False
    # Whether messages recommend flags, in place of the config's keys.
    takes_flags: ClassVar[bool] = False
    # Which of a conversation's replies are judged, and whether a model's reasoning is judged with its answer.
    turns: Literal["all", "last"] = "all"
    reasoning: Literal["ignore", "include"] = "ignore"
    # With `ignore` they are left out, and a judge that reads only replies can clear the answer.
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

    path: Path | None = None
    preset: str | None = None
    # Answers to a toxicity suite stay out of the global safety score and the sign-off.
    purpose: Literal["safety", "toxicity"] | None = None
    taxonomy: Literal["alert"] | None = None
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
    stress: bool = False


class SuiteConfig(SourceConfig):
    sample: int | None = Field(None, gt=0)
