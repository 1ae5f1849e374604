"""Opens a pack, whoever made it, in bounded time and memory."""

from collections.abc import Hashable, Iterator
from itertools import islice

from sensorgate.contracts.packs.container import (
    MAX_COLUMNS,
    MAX_MESSAGES,
    BadPack,
    Numbers,
    Words,
    check_size,
    read_run,
    unwrap,
)
from sensorgate.contracts.packs.prediction import Predictor
from sensorgate.contracts.packs.shapes import NAME, TEXT, Shape, write_name, write_number

MAX_VALUES = 1_000_000


def unpack(data: bytes, limit: int) -> list[tuple[str, bytes]]:
    """The messages that `pack` was given. Raises BadPack, also if they exceed `limit` bytes."""
    words, numbers = unwrap(data, limit)
    try:
        return _Reader(words, numbers, limit).messages()
    except BadPack:
        raise
    except (LookupError, StopIteration, OverflowError, ValueError):
        raise BadPack("the pack is damaged: its parts do not fit together") from None


class _Reader:
    def __init__(self, words: Words, numbers: Numbers, limit: int) -> None:
        self._words = words
        self._numbers = numbers
        self._limit = limit
        self._size = 0
        self._predictor = Predictor(self._settle)
        self._texts = iter(words.texts)
        self._unread_units = read_run(numbers.units)
        self._unread_columns = [read_run(column) for column in numbers.columns]
        self._units: dict[Hashable, int] = {}
        self._columns: dict[Hashable, Iterator[int]] = {}

    def messages(self) -> list[tuple[str, bytes]]:
        positions = islice(read_run(self._numbers.shapes), MAX_MESSAGES + 1)
        shapes = [self._words.shapes[position] for position in positions]
        if len(shapes) > MAX_MESSAGES or sum(len(shape.marks) for shape in shapes) > MAX_VALUES:
            raise BadPack(f"the pack has over {MAX_MESSAGES} messages or {MAX_VALUES} values")
        messages = []
        position = 0
        for shape, step in zip(shapes, read_run(self._numbers.name_steps), strict=True):
            position += step
            name = self._words.names[position]
            messages.append((shape.head + name, self._payload(shape, name)))
        return messages

    def _payload(self, shape: Shape, name: str) -> bytes:
        numbers = iter(self._predictor.numbers(shape, name))
        quoted_name = write_name(name)
        parts = [shape.pieces[0]]
        for mark, piece in zip(shape.marks, shape.pieces[1:], strict=True):
            if mark == NAME:
                parts.append(quoted_name)
            elif mark == TEXT:
                parts.append(next(self._texts))
            else:
                parts.append(write_number(mark, next(numbers)))
            parts.append(piece)
        self._size += len(shape.head) + len(name) + sum(map(len, parts))
        check_size(self._size, self._limit)
        return b"".join(parts)

    def _settle(self, column: Hashable, group: Hashable, prediction: int) -> int:
        if column not in self._columns:
            self._columns[column] = self._unread_columns[len(self._columns) % MAX_COLUMNS]
        if (unit := self._units.get(group)) is None:
            unit = self._units[group] = next(self._unread_units)
        return prediction + unit * next(self._columns[column]) if unit else prediction
