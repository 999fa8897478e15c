"""Parses a YAML file into a Config, with errors that name the line and the nearest valid key."""

import logging
import re
import typing
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from harm_assets.config.schema import Config
from harm_assets.text.decoding import read_text
from harm_resources.errors import InputError, nearest

log = logging.getLogger(__name__)
Location = Sequence[str | int]


class _Loader(yaml.SafeLoader):
    """Keys stay as they were typed (`007`, `no`), and a repeated key is an error, not a silent override."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def _plain_integer(_loader: _Loader, node: yaml.Node) -> int | str:
    """YAML 1.1 reads 010 as eight and 1:30 as ninety; here they stay as typed."""
    return int(node.value) if re.fullmatch(r"[-+]?(0|[1-9][\d_]*)", node.value) else node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _plain_integer)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _loader, node: node.value)


class ConfigFile:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"There is no config file {path}. `harm-assets init` writes one.")
        self.path = path
        # Text pasted from a web page or a word processor is often indented with no-break spaces.
        self._text = read_text(path, log.warning).replace("\u00a0", " ")

    def parse(self) -> Config:
        try:
            values = yaml.load(self._text, _Loader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hint = " Indent with spaces, not tabs." if "\\t" in str(error.problem) else ""
            raise InputError(f"{self.path}, line {line}: {error.problem}.{hint}") from error
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{self.path} is not YAML: {error}") from error
        if not isinstance(values, dict):
            raise InputError(f"{self.path} holds no settings. `harm-assets init` writes an example.")
        try:
            return Config.model_validate(values)
        except ValidationError as error:
            raise InputError.listing([self.at(*problem) for problem in explain(Config, error)]) from error

    def at(self, location: Location, message: str) -> str:
        """The message, prefixed with the file, line and key that it is about."""
        node, line, keys = yaml.compose(self._text, _Loader), 1, []
        for index, part in enumerate(location):
            pairs = node.value if isinstance(node, yaml.MappingNode) else []
            if found := next(((key, value) for key, value in pairs if key.value == part), None):
                line, node = found[0].start_mark.line + 1, found[1]
            if found or (index == len(location) - 1 and part != "[key]"):
                keys.append(str(part))
        return f"{self.path}, line {line}, {'.'.join(keys)}: {message}"


def explain(model: type[BaseModel], error: ValidationError) -> Iterator[tuple[Location, str]]:
    """Each problem's place and a plain message. Values are left out, since one may be a secret."""
    for problem in error.errors(include_input=False):
        location, message = problem["loc"], problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = f"unknown key. {nearest(str(location[-1]), _keys(model, location[:-1]))}"
        elif problem["type"] in ("model_type", "dict_type", "model_attributes_type"):
            message = "expected keys and values here."
        yield location, message if message[-1] in ".?" else f"{message}."


def _keys(model: type[BaseModel], location: Location) -> set[str]:
    """The valid keys at a place in the config."""
    models = [model]
    for index, part in enumerate(location):
        fields = [m.model_fields[str(part)].annotation for m in models if part in m.model_fields]
        if fields and not (index and _is_mapping_key(model, location[:index])):
            models = [found for annotation in fields for found in _models(annotation)]
        elif tagged := [m for m in models if "kind" in m.model_fields and m.model_fields["kind"].default == part]:
            models = tagged
    return {key for m in models for key in m.model_fields}


def _is_mapping_key(model: type[BaseModel], parent: Location) -> bool:
    return model is Config and parent[-1] in (
        "datasets",
        "metrics",
        "models",
        "backends",
        "suites",
        "recorded",
    )


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and not typing.get_args(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models(argument)
