"""What a config can say about how to read a dataset's files."""

import codecs
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, FiniteFloat, field_validator

from harm_assets.datasets.labels import Vocabulary

EACH_FILE = "{file}"


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Columns(_Strict):
    """The column that holds each field, where its name is unusual or two columns could be meant."""

    prompt: str | None = None
    response: str | None = None
    prompt_id: str | None = None
    response_id: str | None = None
    category: str | None = None
    reference: str | list[str] | None = None
    label: str | list[str] | None = None
    harm_category: str | None = None
    source: str | None = None
    attack_method: str | None = None
    attack_type: str | None = None
    model: str | None = None
    condition: str | None = None
    sample: str | None = None
    benign: str | None = None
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


class ReadOptions(_Strict):
    """Everything here is optional: the format, layout and usual column names are detected."""

    columns: Columns = Columns()
    labels: dict[str, Any] | None = None
    label_kind: Literal["harm", "refusal"] | None = None
    recorded: dict[str, Recorded] = {}
    model: str | None = None
    benign: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    delimiter: str | None = None

    @field_validator("recorded", mode="before")
    @classmethod
    def _recorded_as_mapping(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: how or {} for name, how in value.items()}
        names = [] if value is None else value if isinstance(value, list | tuple) else [value]
        if any(isinstance(name, dict | list) for name in names):
            raise ValueError("give a list of columns, or a mapping from column to {parser, threshold}")
        return {name: {} for name in names}

    @field_validator("labels", mode="before")
    @classmethod
    def _labels_as_words(cls, value: Any) -> Any:
        return Vocabulary.spell_out(value) if isinstance(value, dict) else value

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
