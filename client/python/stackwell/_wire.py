"""Protobuf fields as bytes. A message is its fields joined; a value of None gives no field."""

from __future__ import annotations

import struct
from collections.abc import Iterable

from ._native import varints

_ONE_BYTE = [bytes([value]) for value in range(128)]


def _varint(value: int) -> bytes:
    return _ONE_BYTE[value] if value < 128 else varints((value,))


def zigzag(value: int) -> int:
    """How a sint64 is written. Values past its range are clamped."""
    return min(2 * value, 2**64 - 2) if value >= 0 else min(-2 * value - 1, 2**64 - 1)


def numbers(*fields: tuple[int, int | None]) -> bytes:
    """Pairs of a field's number and its value, which is not negative."""
    return varints([part for field, value in fields if value is not None for part in (field << 3, value)])


def double(field: int, value: float) -> bytes:
    return _varint(field << 3 | 1) + struct.pack("<d", value)


def nested(field: int, body: bytes) -> bytes:
    return _varint(field << 3 | 2) + _varint(len(body)) + body


def text(field: int, value: str) -> bytes:
    return nested(field, value.encode(errors="replace"))


def packed(field: int, values: Iterable[int]) -> bytes:
    return nested(field, varints(values))
