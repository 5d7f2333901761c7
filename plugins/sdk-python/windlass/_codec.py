"""Between JSON and dataclasses. A field `url_prefix` is `urlPrefix` in JSON, and `None` means "not set"."""

import dataclasses
import enum
import functools
import json
import types
from collections.abc import Mapping
from dataclasses import MISSING, dataclass
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from ._error import Error

Json = dict[str, Any]
T = TypeVar("T")

SCALARS: dict[Any, str] = {str: "string", bool: "boolean", int: "integer", float: "number"}


class Field:
    """More about a field, in `Annotated`: `Annotated[int, Field("How many.", minimum=1)]`.

    `name` is its name in JSON. Other keywords go into its schema as they are.
    """

    def __init__(self, description: str = "", /, *, name: str = "", **schema: Any) -> None:
        self.name = name
        self.schema: Json = {"description": description, **schema} if description else schema


@dataclass(frozen=True)
class Member:
    """One field of a dataclass."""

    field: dataclasses.Field[Any]
    key: str
    hint: Any

    @property
    def has_default(self) -> bool:
        return self.field.default is not MISSING or self.field.default_factory is not MISSING

    @property
    def required(self) -> bool:
        return not self.has_default and not unwrap(self.hint).optional


@dataclass(frozen=True)
class Hint:
    """A type hint without its `Annotated` and its `| None`."""

    core: Any
    optional: bool = False
    notes: tuple[Field, ...] = ()


@functools.cache
def unwrap(hint: Any) -> Hint:
    origin, args = get_origin(hint), get_args(hint)
    if origin is Annotated:
        inner = unwrap(args[0])
        return Hint(inner.core, inner.optional, inner.notes + tuple(arg for arg in args if isinstance(arg, Field)))
    if origin in (Union, types.UnionType) and len(args) == 2 and types.NoneType in args:
        inner = unwrap(next(arg for arg in args if arg is not types.NoneType))
        return Hint(inner.core, True, inner.notes)
    return Hint(hint)


@functools.cache
def members(cls: Any) -> list[Member]:
    hints = get_type_hints(cls, include_extras=True)

    def member(field: dataclasses.Field[Any]) -> Member:
        first, *rest = field.name.split("_")
        names = [note.name for note in unwrap(hints[field.name]).notes if note.name]
        return Member(field, names[-1] if names else first + "".join(map(str.capitalize, rest)), hints[field.name])

    return [member(field) for field in dataclasses.fields(cls) if field.init]


def choices(core: Any) -> dict[Any, Any]:
    """For a `Literal` or an `Enum`, each JSON value with what it stands for."""
    if isinstance(core, enum.EnumMeta):
        return {member.value: member for member in cast(type[enum.Enum], core)}
    return {value: value for value in get_args(core)} if get_origin(core) is Literal else {}


def decode(cls: type[T], value: Any) -> T:
    """The error names the field but never its value, which may be a secret. Unknown fields are ignored."""
    return cast(T, _decode(cls, value, ""))


def _decode(hint: Any, value: Any, path: str) -> Any:
    def expect(holds: bool, what: str) -> None:
        if not holds:
            raise Error(f"{path.lstrip('.') or 'the value'}: expected {what}", "invalid")

    unwrapped = unwrap(hint)
    core = unwrapped.core
    if core is Any or (value is None and unwrapped.optional):
        return value
    if core in SCALARS:
        expect(type(value) is core or (core is float and type(value) is int), f"a value of type {SCALARS[core]}")
        return value
    if allowed := choices(core):
        expect(isinstance(value, str | int) and value in allowed, f"one of {', '.join(map(str, allowed))}")
        return allowed[value]
    if get_origin(core) is list:
        expect(isinstance(value, list), "a list")
        return [_decode(get_args(core)[0], item, f"{path}[{index}]") for index, item in enumerate(value)]
    expect(isinstance(value, dict), "an object")
    if get_origin(core) is dict:
        return {key: _decode(get_args(core)[1], item, f"{path}.{key}") for key, item in value.items()}
    fields = {}
    for member in members(core):
        if value.get(member.key) is not None or not member.has_default:
            fields[member.field.name] = _decode(member.hint, value.get(member.key), f"{path}.{member.key}")
    return core(**fields)


def encode(value: Any, *, keep_nulls: bool = False) -> Any:
    """Plain JSON data, without the fields that are `None`. `keep_nulls` spares those of free-form data."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, list | tuple):
        return [encode(item, keep_nulls=keep_nulls) for item in value]
    if isinstance(value, Mapping):
        return {
            key: encode(item, keep_nulls=keep_nulls) for key, item in value.items() if keep_nulls or item is not None
        }
    if dataclasses.is_dataclass(value):
        cls: Any = type(value)
        fields = {member.key: getattr(value, member.field.name) for member in members(cls)}
        return encode({key: item for key, item in fields.items() if item is not None}, keep_nulls=keep_nulls)
    return value


def dumps(value: Any, *, keep_nulls: bool = False) -> str:
    try:
        return json.dumps(encode(value, keep_nulls=keep_nulls), allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise Error(f"cannot be written as JSON: {error}", "invalid") from error
