"""Read a YAML file into a pydantic model, with errors that name the line.

YAML's own typing is not used: it turns `0123` into 83, `12:30:00` into 45000 and `no` into false.
Every scalar reaches the model as the text that was typed, and the model's field decides its type.
"""

import difflib
import re
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from reid_pipeline.core.errors import ReidError, first_line

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 200_000  # Counted after aliases are expanded.
# Values that are names or secrets: `null` is text there.
_TEXT_KEYS = ("id", "channel", "username", "password")
_MAY_HOLD_SECRET = re.compile(r"(?i)pass|pwd|token|://")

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
        if "unknown setting" in message and location[-1] != "password" and document.may_hold_secret(location):
            message = message[message.rindex("unknown setting") :]  # A slip can turn part of a password into a key.
        raise document.error(location, message) from None  # pydantic's own text would quote passwords.


def describe(error: ValidationError) -> tuple[Location, str]:
    """The place and a one-line description of the first fault."""
    faults = [(_without_type_names(each["loc"]), each) for each in error.errors()]
    # A setting that takes several types fails once for each. The type that got furthest is the one that was meant.
    first = faults[0][0]
    place, fault = max((each for each in faults if each[0][: len(first)] == first), key=lambda each: len(each[0]))
    cause = fault.get("ctx", {}).get("error")
    location = (*place, *getattr(cause, "location", ()))
    if cause is not None:
        problem = str(cause)
    elif fault["type"] == "missing":
        problem = "is required"
    elif fault["type"] == "string_too_short":
        problem = "should not be empty"
    elif fault["type"] == "model_type":
        problem = "should be lines of 'name: value'"
    elif fault["type"] in ("list_type", "tuple_type"):
        problem = "should be a list, each item starting with '- '"
    else:
        problem = fault["msg"].removeprefix("Input ")
        problem += f", not {fault['input']!r}" if isinstance(fault["input"], str | int | float) else ""
    name = next((part for part in reversed(location) if isinstance(part, str)), None)
    return location, f"{name}: {problem}" if name else problem


def _without_type_names(location: Location) -> Location:
    """pydantic adds the name of the type that it tried, such as `str` or `tuple[str, ...]`."""
    return tuple(
        part for part in location if isinstance(part, int) or (part.isidentifier() and part not in ("str", "int"))
    )


class _Document:
    """Plain lists, dicts and strings, and the line on which each stood."""

    def __init__(self, path: Path, data: bytes) -> None:
        self._path = path
        self._marks: dict[Location, Any] = {}
        try:
            root = yaml.compose(data, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise ReidError(f"{path}, line {line}: not valid YAML: {_syntax_problem(error)}") from None
        except yaml.YAMLError as error:
            raise ReidError(f"{path} is not UTF-8 text: {first_line(error)}") from error
        except RecursionError as error:
            raise ReidError(f"{path} is nested deeper than the limit of {MAX_DEPTH}") from error
        if root is None:
            raise ReidError(f"{path} is empty")
        self.values = self._plain(root, (), root.start_mark)

    def error(self, location: Location, message: str) -> ReidError:
        return ReidError(f"{self._path}, line {self._mark(location).line + 1}: {message}")

    def may_hold_secret(self, location: Location) -> bool:
        return bool(_MAY_HOLD_SECRET.search("".join(_around(self._mark(location)))))

    def _mark(self, location: Location) -> Any:
        while location not in self._marks:
            location = location[:-1]
        return self._marks[location]

    def _plain(self, node: yaml.Node, location: Location, mark: Any) -> Any:
        self._marks[location] = mark
        if len(location) > MAX_DEPTH:
            raise self.error(location, f"nested deeper than the limit of {MAX_DEPTH}")
        if len(self._marks) > MAX_VALUES:
            raise self.error(location, f"more than the limit of {MAX_VALUES:,} values")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*location, i), item.start_mark) for i, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, location)
        return self._scalar(node, location)

    def _scalar(self, node: Any, location: Location) -> str | None:
        """Refuses what YAML would drop from a value that has no quotes."""
        key = location[-1] if location else None
        typed = _around(node.start_mark)[1][:1] if node.start_mark.index < node.end_mark.index else ""
        if typed == "!" or (typed == "&" and (not node.value or key == "password")):
            raise self.error(location, "a value that starts with ! or & needs single quotes")
        comment = r"[ \t]+#" if key == "password" else r" #\S| # ?[0-9]+\s*$"
        if node.style is None and re.match(comment, _around(node.end_mark)[1]):
            raise self.error(location, "' #' would cut this value short: quote it, or give the comment its own line")
        return None if node.tag.endswith(":null") and not (node.value and key in _TEXT_KEYS) else node.value

    def _mapping(self, node: yaml.MappingNode, location: Location) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(location, "a setting's name should be plain text")
            place = (*location, key.value)
            if key.value in values:
                self._marks[place] = key.start_mark
                raise self.error(place, f"'{key.value}' is given twice")
            values[key.value] = self._plain(value, place, key.start_mark)
        return values


def _syntax_problem(error: yaml.MarkedYAMLError) -> str | None:
    text = "".join(_around(error.problem_mark)) if error.problem_mark else ""
    if "\t" in text or "\xa0" in text:
        return "use plain spaces, not tabs or no-break spaces"
    # PyYAML's text can quote a piece of the value.
    return (
        "check the indentation, and put the value in single quotes" if _MAY_HOLD_SECRET.search(text) else error.problem
    )


def _around(mark: Any) -> tuple[str, str]:
    """Up to 500 characters of the mark's line, before it and after it."""
    before, after = (
        mark.buffer[max(mark.pointer - 500, 0) : mark.pointer],
        mark.buffer[mark.pointer : mark.pointer + 500],
    )
    return before.rpartition("\n")[2], after.partition("\n")[0].rstrip("\0")
