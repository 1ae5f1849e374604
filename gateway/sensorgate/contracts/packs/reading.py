"""Opens a pack, whoever made it, in bounded time and memory."""

from collections.abc import Hashable, Iterator

from sensorgate.contracts.packs.container import MAX_COLUMNS, BadPack, Table, check_size, unwrap
from sensorgate.contracts.packs.prediction import Predictor
from sensorgate.contracts.packs.shapes import NAME, TEXT, Shape, write_name, write_number

MAX_VALUES = 1_000_000


def unpack(data: bytes, limit: int) -> list[tuple[str, bytes]]:
    """The messages that `pack` was given. Raises BadPack, also if they exceed `limit` bytes."""
    table = unwrap(data, limit)
    try:
        return _Reader(table, limit).messages()
    except BadPack:
        raise
    except (LookupError, StopIteration, OverflowError, ValueError):
        raise BadPack("the pack is damaged: its parts do not fit together") from None


class _Reader:
    def __init__(self, table: Table, limit: int) -> None:
        self._table = table
        self._limit = limit
        self._size = 0
        self._predictor = Predictor(self._settle)
        self._texts = iter(table.texts)
        self._unread_units = iter(table.units)
        self._unread_columns = [iter(column) for column in table.columns]
        self._units: dict[Hashable, int] = {}
        self._columns: dict[Hashable, Iterator[int]] = {}

    def messages(self) -> list[tuple[str, bytes]]:
        table = self._table
        shapes = [table.shapes[number] for number in table.shape_numbers]
        if sum(len(shape.marks) for shape in shapes) > MAX_VALUES:
            raise BadPack(f"the pack holds more than {MAX_VALUES} values")
        messages = []
        name_number = 0
        for shape, step in zip(shapes, table.name_steps, strict=True):
            name_number += step
            name = table.names[name_number]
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
