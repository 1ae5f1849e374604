"""Takes the list of annotations, replaces bad readings, and starts replaced sensors afresh."""

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from sensorgate.api import Status
from sensorgate.contracts.annotations import Annotation
from sensorgate.contracts.times import format_time
from sensorgate.engine.stages.annotations.book import Book
from sensorgate.engine.stages.annotations.verdicts import ANNOTATED, give_verdict, restart_detectors
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.stages.derived.plan import Plan
from sensorgate.engine.stages.events import log_event
from sensorgate.engine.stages.veil import Veil
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Sample
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.sliding import Cell
from sensorgate.engine.state.window import READ

OPERATOR = "operator"
"""Stands for the detector in the verdict on a bad reading."""
_MEANINGS = {
    "bad": "readings marked as bad",
    "good": "readings marked as good",
    "replaced": "sensor replaced or moved",
    "note": "note",
}


def key_of(annotation: Annotation) -> str:
    """Ids begin again if the list is lost."""
    return f"{annotation.id}@{annotation.made}"


class _Saved(Struct):
    seen: dict[str, bool] = field(default_factory=dict)
    """By key: whether it had been withdrawn."""
    standing: list[Annotation] = field(default_factory=list)
    added: list[Annotation] = field(default_factory=list)
    withdrawn: list[Annotation] = field(default_factory=list)


class Annotating(Stage):
    """Replaces bad readings before anything can learn from them."""

    name = "annotations"
    saved_type = _Saved
    lasting = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._book = state.shared(Book)
        self._seen: dict[str, bool] = {}

    def annotated(self, annotations: list[Annotation], announce: bool) -> None:
        book = self._book
        before = book.standing
        standing = []
        for each in annotations:
            withdrawn = each.withdrawn is not None
            was_withdrawn = self._seen.get(key_of(each))
            if announce and was_withdrawn is None:
                self._log(each, "added", each.made, each.author)
            if announce and each.withdrawn is not None and not was_withdrawn:
                self._log(each, "withdrawn", each.withdrawn, each.withdrawn_by)
            if each.kind == "note" or withdrawn:
                continue
            if was_withdrawn is None:
                book.added.append(each)
            if each in book.added or not book.is_past(each):
                standing.append(each)
        self._seen = {key_of(each): each.withdrawn is not None for each in annotations}
        book.standing = sorted(standing, key=lambda each: each.start)
        book.added = [each for each in book.added if each in standing]
        book.withdrawn += [each for each in before if each not in standing]

    def hear(self, node: Node, sample: Sample, live: bool) -> Sample | None:
        if not self._book.standing:
            return None
        fields = {
            name: value
            for name, value in sample.fields.items()
            if not self._book.covering("bad", node.name, name, sample.time)
        }
        return replace(sample, fields=fields)

    def run(self, closing: Closing) -> None:
        book = self._book
        if not book.standing and not book.withdrawn:
            return
        fresh = list(zip(closing.slots.tolist(), closing.columns.tolist(), strict=True))
        again = self._undo(closing)
        added = [cell for each in book.added if each.kind == "bad" for cell in book.cells(each)]
        candidates = [*fresh, *again, *self._readings_among(added)]
        bad = {cell for cell in candidates if book.covering_cell("bad", *cell)}
        for cell in sorted(bad):
            give_verdict(self.state, closing, OPERATOR, cell, Status.REPLACED, ANNOTATED)
        if judged := bad.difference(fresh):
            restart_detectors(self.state, sorted({column for _, column in judged}))
        if bad or again:
            late = {*fresh[: closing.late], *again}
            closing.flipped += sorted(late & bad)
            late -= bad
            newest = [cell for cell in fresh[closing.late :] if cell not in bad]
            cells = np.array([*sorted(late), *newest], np.int64).reshape(-1, 2)
            closing.slots = cells[:, 0]
            closing.columns = cells[:, 1]
            closing.late = len(late)

    def is_busy(self) -> bool:
        return bool(self._book.added or self._book.withdrawn)

    def is_holding_back(self) -> bool:
        return self.is_busy() and self.state.window.started

    def save(self) -> _Saved | None:
        book = self._book
        if not self._seen and not book.withdrawn:
            return None
        return _Saved(self._seen, book.standing, book.added, book.withdrawn)

    def restore(self, saved: _Saved) -> None:
        self._seen = saved.seen
        self._book.standing = saved.standing
        self._book.added = saved.added
        self._book.withdrawn = saved.withdrawn

    def _undo(self, closing: Closing) -> list[Cell]:
        """Take back what withdrawn annotations did. Gives the readings to be judged again."""
        book = self._book
        cells = {
            cell for each in book.withdrawn if each.kind != "replaced" for cell in book.cells(each)
        }
        book.withdrawn = []
        readings = self._readings_among([cell for cell in sorted(cells) if cell[0] != closing.slot])
        for cell in readings:
            give_verdict(self.state, closing, OPERATOR, cell, Status.MEASURED)
        return readings

    def _readings_among(self, cells: list[Cell]) -> list[Cell]:
        """The derived cells among them are touched, so that they are worked out again."""
        window = self.state.window
        derived = self.state.shared(Plan).derived
        readings = []
        for cell in cells:
            if cell[1] in derived:
                window.annotate(*cell, window.note_at(*cell))
            elif window.status_at(*cell) in READ:
                readings.append(cell)
        return readings

    def _log(self, annotation: Annotation, state: str, time: float, author: str) -> None:
        subject = " ".join(filter(None, [annotation.node or self.state.name, annotation.field]))
        message = f"{subject}: {_MEANINGS[annotation.kind]}"
        if state == "withdrawn":
            message += ", withdrawn"
        log_event(
            self.state,
            time,
            annotation.node,
            type="annotation",
            name=annotation.kind,
            state=state,
            id=annotation.id,
            start=format_time(annotation.start),
            end=None if annotation.end is None else format_time(annotation.end),
            field=annotation.field,
            note=annotation.note or None,
            author=author or None,
            message=f"{message}: {annotation.note}" if annotation.note else message,
        )


class StartingAfresh(Stage):
    """For a sensor that was replaced: drops its models, and hides its past from plugins."""

    name = "starting_afresh"
    saved_type = dict[str, list[str]]

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._book = state.shared(Book)
        self._done: dict[str, list[str]] = {}
        """By annotation: the nodes whose models have been dropped."""

    def run(self, closing: Closing) -> None:
        book = self._book
        if not book.standing:
            return
        now = (self.state.window.newest + 1) * self.state.period
        replaced = {
            key_of(each): each
            for each in book.standing
            if each.kind == "replaced" and each.start < now
        }
        self._done = {key: self._done.get(key, []) for key in replaced}
        starts: dict[int, int] = {}
        for key, annotation in replaced.items():
            for node, columns in book.columns(annotation):
                first = book.first_slot(annotation, node)
                if first > self.state.window.newest:
                    continue
                if node.name not in self._done[key]:
                    self._done[key].append(node.name)
                    self._drop_models(columns)
                starts |= {column: max(first, starts.get(column, first)) for column in columns}
        self.state.shared(Veil).hide_past(starts, closing)

    def save(self) -> dict[str, list[str]] | None:
        return self._done or None

    def restore(self, saved: dict[str, list[str]]) -> None:
        self._done = saved

    def _drop_models(self, columns: list[int]) -> None:
        traits = self.state.traits
        wordy = traits.wordy[columns]
        traits.forget(columns)
        traits.wordy[columns] = wordy
        self.state.host.forget(columns)
        restart_detectors(self.state, columns)
