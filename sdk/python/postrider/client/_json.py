"""Writes requests and reads answers without changing an event's data."""

from __future__ import annotations

import enum
import json
import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any, Final, NoReturn


class Unset(enum.Enum):
    """The default of an argument that is not sent. None is sent as null."""

    UNSET = enum.auto()


UNSET: Final = Unset.UNSET


class EventData(dict[str, Any]):
    """An event's data, parsed."""

    # The bytes as they were published. Changing the dict does not change them.
    raw: bytes


def encode(value: object, where: str = "") -> str:
    """Is json.dumps, but that bytes go in as they are, and that it takes Decimal, datetime and timedelta."""
    if isinstance(value, Mapping):
        members = (
            f"{_dumps(key if isinstance(key, str) else _dumps(key))}:{encode(item, f'{where}.{key}')}"
            for key, item in value.items()
            if item is not UNSET
        )
        return "{" + ",".join(members) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(encode(item, f"{where}[{i}]") for i, item in enumerate(value)) + "]"
    try:
        if isinstance(value, (bytes, bytearray, memoryview)):
            return _raw(bytes(value))
        if isinstance(value, Decimal) and value.is_finite():
            return str(value)
        return _dumps(as_text(value) if isinstance(value, (datetime, timedelta)) else value)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{where.lstrip('.')}: {error}") from None


def as_text(value: object) -> str:
    """Spells a value as a query does."""
    if isinstance(value, datetime):
        if value.utcoffset() is None:
            raise ValueError("a datetime needs a time zone")
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    return _dumps(value) if isinstance(value, bool) else str(value)


_dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _raw(value: bytes) -> str:
    """Checks the bytes first: text such as `{}, "broadcast": true` would add to the request."""
    try:
        text = value.decode("utf-8-sig")
        json.loads(text, parse_int=str, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the bytes are not one JSON value: {error}") from None
    return text


def _fraction(text: str) -> float | Decimal:
    number = float(text)
    try:
        exact = Decimal(text)
    except InvalidOperation:  # its exponent is out of range
        return number
    return number if Decimal(repr(number)) == exact else exact


def _integer(text: str) -> int | Decimal:
    """Python refuses to read an int of thousands of digits."""
    return int(text) if len(text) < 640 else Decimal(text)


_decoder = json.JSONDecoder(parse_float=_fraction, parse_int=_integer)
_PUNCTUATION = re.compile(r"[\s,:]*")


def decode(body: bytes) -> dict[str, Any]:
    """Parses an answer. A number that a float would round is a Decimal, and `data` is an EventData."""
    text = body.decode()
    answer = _decoder.decode(text)
    if not isinstance(answer, dict):
        raise ValueError("the answer is not an object")
    if isinstance(answer.get("data"), dict):
        answer["data"] = data = EventData(answer["data"])
        data.raw = _member_text(text, "data").encode()
    return answer


def _member_text(text: str, wanted: str) -> str:
    """Returns the source of a member that the object is known to have."""

    def value_after(position: int) -> tuple[object, int, int]:
        gap = _PUNCTUATION.match(text, position)
        start = gap.end() if gap else position
        value, end = _decoder.raw_decode(text, start)
        return value, start, end

    end = text.index("{") + 1
    while True:
        name, _, end = value_after(end)
        _, start, end = value_after(end)
        if name == wanted:
            return text[start:end]
