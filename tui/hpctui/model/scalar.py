"""Values that are written as one piece of text, in YAML and in JSON."""

from typing import Any, Self, TypeVar

import msgspec

T = TypeVar("T")


class Scalar:
    """`parse` reads what `str` writes, and raises ValueError with a remedy for anything else."""

    __slots__ = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        raise NotImplementedError


def parse_scalar(kind: type[Scalar], text: Any) -> Scalar:
    return kind.parse(str(text))


def to_json(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=str)


def from_json(data: bytes | str, kind: type[T]) -> T:
    return msgspec.json.decode(data, type=kind, dec_hook=parse_scalar)
