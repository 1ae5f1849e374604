"""The part of the history that a command is about."""

from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

from sensorgate.contracts.errors import UserError, suggest
from sensorgate.contracts.files import quoted
from sensorgate.contracts.times import format_time
from sensorgate.history.reader import History, Series, extent
from sensorgate.history.spans import ALWAYS, Span


@dataclass(frozen=True)
class Selection:
    """An empty list of names chooses all."""

    stream: str | None = None
    nodes: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()
    span: Span = ALWAYS
    zone: tzinfo | None = UTC
    """In which times are read and shown. None is this machine's."""

    def has_node(self, node: str | None) -> bool:
        return not self.nodes or node is None or node in self.nodes

    def has_field(self, field: str | None) -> bool:
        return not self.fields or field is None or field in self.fields

    def series(self, history: History) -> list[Series]:
        """Those that reach into the span. Raises UserError for none, or for an unknown name."""
        found = history.series()
        if not found:
            raise UserError("the history holds no values yet")
        chosen = {
            "stream": () if self.stream is None else (self.stream,),
            "node": self.nodes,
            "field": self.fields,
        }
        for part, names in chosen.items():
            known = {getattr(each, part) for each in found}
            for name in set(names) - known:
                raise UserError(f"the history has no {part} {quoted(name)}; {suggest(name, known)}")
            found = [each for each in found if not names or getattr(each, part) in names]
        if in_span := [each for each in found if self.span.meets(extent([each]))]:
            return in_span
        first, last = map(format_time, extent(found))
        raise UserError(f"the history has no values in that span; it runs from {first} to {last}")


def show_time(seconds: float, zone: tzinfo | None) -> str:
    """For people, and still good for `--from`."""
    return datetime.fromtimestamp(seconds, UTC).astimezone(zone).isoformat(" ", "seconds")
