"""Values that are written as one piece of text, in YAML and in JSON."""

from typing import Any, Self, TypeVar

import msgspec

T = TypeVar("T")


class Scalar:
    """The base of values that are written as one piece of text. `parse` reads what `str` writes."""

    __slots__ = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Return the value that the text stands for, or raise a ValueError that says how to write it."""
        raise NotImplementedError


def parse_scalar(kind: type[Scalar], text: Any) -> Scalar:
    """Parse a decoded value as a scalar of this kind. This is the `dec_hook` for msgspec."""
    return kind.parse(str(text))


def to_json(value: object) -> bytes:
    """Encode a value as JSON, with scalars as text."""
    return msgspec.json.encode(value, enc_hook=str)


def from_json(data: bytes | str, kind: type[T]) -> T:
    """Decode JSON as a value of this type, parsing its scalars."""
    return msgspec.json.decode(data, type=kind, dec_hook=parse_scalar)
