"""Read a YAML file into a pydantic model, with errors that name the line.

YAML's own typing is not used: it turns `0123` into 83, `12:30:00` into 45000 and `no` into false.
Every scalar reaches the model as the text that was typed, and the model's field decides its type.
"""

import difflib
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from reid_pipeline.errors import ReidError, first_line

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 200_000  # Counted after aliases are expanded.

Location = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)


class FieldError(ValueError):
    """Raised in a model's validator to blame a place below that model, so that its line is named."""

    def __init__(self, message: str, *location: str | int) -> None:
        super().__init__(message)
        self.location = location


class Strict(BaseModel):
    """Settings that cannot be changed and that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _suggest_spelling(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key).lower(), cls.model_fields, n=1)
                hint = f"did you mean '{close[0]}'?" if close else f"known: {', '.join(cls.model_fields)}"
                raise FieldError(f"unknown setting ({hint})", key)
        return values


def load_config(path: Path, model: type[Model]) -> Model:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ReidError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise ReidError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
    document = _Document(path, data)
    try:
        return model.model_validate(document.values, context={"folder": path.resolve().parent})
    except ValidationError as error:
        location, message = describe(error)
        raise document.error(location, message) from None  # pydantic's own text would quote passwords.


def describe(error: ValidationError) -> tuple[Location, str]:
    """The place and a one-line description of the first fault."""
    fault = error.errors()[0]
    cause = fault.get("ctx", {}).get("error")
    location = (*fault["loc"], *getattr(cause, "location", ()))
    if cause is not None:
        problem = str(cause)
    elif fault["type"] == "missing":
        problem = "is required"
    elif fault["type"] == "model_type":
        problem = "should be lines of 'name: value'"
    elif fault["type"] in ("list_type", "tuple_type"):
        problem = "should be a list, each item starting with '- '"
    else:
        problem = fault["msg"].removeprefix("Input ")
        problem += f", not {fault['input']!r}" if isinstance(fault["input"], str | int | float) else ""
    name = next((part for part in reversed(location) if isinstance(part, str)), None)
    return location, f"{name}: {problem}" if name else problem


class _Document:
    """Plain lists, dicts and strings, and the line on which each stood."""

    def __init__(self, path: Path, data: bytes) -> None:
        self._path = path
        self._lines: dict[Location, int] = {}
        try:
            root = yaml.compose(data, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise ReidError(f"{path}, line {line}: not valid YAML: {error.problem}") from None
        except yaml.YAMLError as error:
            raise ReidError(f"{path} is not UTF-8 text: {first_line(error)}") from error
        except RecursionError as error:
            raise ReidError(f"{path} is nested deeper than the limit of {MAX_DEPTH}") from error
        if root is None:
            raise ReidError(f"{path} is empty")
        self.values = self._plain(root, (), root.start_mark.line)

    def error(self, location: Location, message: str) -> ReidError:
        while location not in self._lines:
            location = location[:-1]
        return ReidError(f"{self._path}, line {self._lines[location] + 1}: {message}")

    def _plain(self, node: yaml.Node, location: Location, line: int) -> Any:
        self._lines[location] = line
        if len(location) > MAX_DEPTH:
            raise self.error(location, f"nested deeper than the limit of {MAX_DEPTH}")
        if len(self._lines) > MAX_VALUES:
            raise self.error(location, f"more than the limit of {MAX_VALUES:,} values")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*location, i), item.start_mark.line) for i, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, location)
        return None if node.tag.endswith(":null") else node.value

    def _mapping(self, node: yaml.MappingNode, location: Location) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(location, "a setting's name should be plain text")
            place = (*location, key.value)
            if key.value in values:
                self._lines[place] = key.start_mark.line
                raise self.error(place, f"'{key.value}' is given twice")
            values[key.value] = self._plain(value, place, key.start_mark.line)
        return values
