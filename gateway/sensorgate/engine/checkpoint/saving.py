"""Writes what has changed in a stream since its last checkpoint."""

from collections import deque
from math import ceil

from msgspec.structs import replace

from sensorgate.contracts.exchange import Checkpoint, Drop, Record
from sensorgate.engine.checkpoint import log, memories
from sensorgate.engine.checkpoint.records import VERSION, Head, Open, pack_head
from sensorgate.engine.ingest.open_slots import OpenSlots
from sensorgate.engine.ingest.timing import Timing
from sensorgate.engine.part import Part
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.window import Unsaved
from sensorgate.plugin_host import arrays
from sensorgate.plugin_host.hosting import Hosted

_MODEL_BYTES = 5  # of each plugin's state written for each series and slot, on average
_SAVE_EVERY = 8, 600  # slots, at least and at most
_HEADS_A_BASE = 32
_LOG_OUTLASTS = 32  # slots beyond the window, since entries that go together wear the disk less
_STAGGER = 2  # slots between the stripes of one plugin, so that no commit is large


class Saver:
    def __init__(self, state: State, open_slots: OpenSlots, parts: list[Part]) -> None:
        self._state = state
        self._open = open_slots
        self._parts = parts
        self.sequence = 0
        self.logs: deque[tuple[int, int]] = deque()
        """The number and the newest slot of each stored entry."""
        self.opens: list[int] = []
        """The numbers of the first and the last record that was appended to the open slots'."""
        self.has_all_open = False
        """The record 0 of open slots holds readings."""
        self.saved: dict[str, bytes] = {}
        """What is stored for each part."""
        self._position: tuple[str, int, int | None] | None = None
        self._models_due: dict[tuple[str, int], int] = {}
        """The slot at which each stripe of each plugin's state is next stored."""
        self._model_digests: dict[tuple[str, int], int] = {}
        self._base: memories.Arrays = {}
        self._heads = 0
        self._next = Checkpoint()
        self.put("config", 0, state.config.to_bytes())
        self._mark_shelves()
        open_slots.unsaved = []
        state.window.unsaved = Unsaved()

    def checkpoint(self, final: bool) -> Checkpoint:
        state = self._state
        window = state.window
        unsaved = window.unsaved or Unsaved()
        window.unsaved = Unsaved()
        self.sequence += 1
        if unsaved.rewound:
            self._start_over(unsaved)
        moved = bool(unsaved.slots or unsaved.cleared_columns)
        if moved:
            self.put("log", self.sequence, log.entry(window, unsaved, state.layout.owners))
            self.logs.append((self.sequence, window.newest))
        self._drop_old_logs()
        self._put_nodes()
        position = state.epoch, state.sealed, window.newest if window.started else None
        anew = bool(unsaved.slots) or self._open.rearranged
        if moved or anew or position != self._position:
            self._position = position
            self._put_head()
        self._put_open(anew)
        for part in self._parts:
            self._put_part(part)
        for hosted in state.host.plugins:
            if hosted.report.kind != "decoder":  # its state goes with the input; see `Decoding`
                self._put_model(hosted, final)
        checkpoint = self._next
        self._next = Checkpoint()
        return checkpoint

    def put(self, part: str, number: int, value: bytes) -> None:
        self._next.records.append(Record(self._state.name, part, number, value))

    def drop(self, part: str, first: int, last: int | None = None) -> None:
        self._next.drops.append(Drop(self._state.name, part, first, last or first))

    def _start_over(self, unsaved: Unsaved) -> None:
        """After a rewind the stored log would bring back slots that are to come again."""
        state = self._state
        window = state.window
        self._next = Checkpoint([Drop(state.name)])
        self.put("config", 0, state.config.to_bytes())
        self.logs.clear()
        self.saved.clear()
        self._base = {}
        self._models_due.clear()
        self._model_digests.clear()
        self._mark_shelves()
        unsaved.slots = set(range(max(window.first, window.oldest), window.newest + 1))
        unsaved.cells = set()

    def _drop_old_logs(self) -> None:
        oldest = self._state.window.oldest
        if self.logs and self.logs[0][1] < oldest - _LOG_OUTLASTS:
            first = last = self.logs[0][0]
            while self.logs and self.logs[0][1] < oldest:
                last = self.logs.popleft()[0]
            self.drop("log", first, last)

    def _mark_shelves(self) -> None:
        for part in self._parts:
            for shelf in part.shelves:
                shelf.mark_unsaved()

    def _put_nodes(self) -> None:
        roster = self._state.roster
        for index in sorted(roster.unsaved):
            if index < len(roster.by_index) and (node := roster.by_index[index]):
                self.put("node", index, arrays.pack(replace(node, timing=Timing())))
            else:
                self.drop("node", index)
        roster.unsaved.clear()

    def _put_head(self) -> None:
        state = self._state
        present = {name: memory.arrays() for name, memory in state.memories.items()}
        self._heads += 1
        if self._heads > _HEADS_A_BASE or not memories.fits(present, self._base):
            self._heads = 0
            self._base = memories.copied(present)
            self.put("memories", 0, pack_head(present))
        head = Head(
            version=VERSION,
            epoch=state.epoch,
            sequence=self.sequence,
            newest=state.window.newest if state.window.started else None,
            first=state.window.first,
            width=len(state.roster.series),
            sealed=state.sealed,
            floor=state.roster.floor,
            blameless=state.blameless,
            timings={node.index: node.timing for node in state.roster.nodes.values()},
            nodes=state.heard.nodes.arrays(),
            memories=memories.toggled(present, self._base),
            relative=True,
        )
        self.put("head", 0, pack_head(head))

    def _put_open(self, anew: bool) -> None:
        """Append the readings that have come. With `anew`, write all that wait as one record."""
        samples = self._open.unsaved or []
        self._open.unsaved = []
        self._open.rearranged = False
        if anew:
            self._put_all_open()
        elif samples:
            node = self._state.roster.node
            timings = {index: node(index).timing for _, index, _ in samples}
            self.put("open", self.sequence, arrays.pack(Open(timings, samples)))
            self.opens[1:] = [self.sequence]

    def _put_all_open(self) -> None:
        """As record 0, which is overwritten. The head has the timings."""
        if self.opens:
            self.drop("open", self.opens[0], self.opens[-1])
        self.opens = []
        samples = [
            (slot, index, sample)
            for slot, nodes in self._open.waiting.items()
            for index, readings in nodes.items()
            for sample in readings
        ]
        if samples or self.has_all_open:
            self.put("open", 0, arrays.pack(Open({}, samples)))
        self.has_all_open = bool(samples)

    def _put_part(self, part: Part) -> None:
        saved = part.save()
        if saved is not None or part.name in self.saved:
            packed = arrays.pack(saved)
            if packed != self.saved.get(part.name):
                self.saved[part.name] = packed
                self.put(f"state/{part.name}", 0, packed)
        for shelf in part.shelves:
            for number in shelf.take_unsaved():
                if (record := shelf.get(number)) is None:
                    self.drop(shelf.name, number)
                else:
                    self.put(shelf.name, number, record)

    def _put_model(self, hosted: Hosted, final: bool) -> None:
        slot = self._state.window.newest
        series = max(1, len(self._state.roster.series))
        width = min(hosted.stripe_width, series)
        # An aggregator that cannot be revised must not forget what it has sent.
        every_slot = hosted.report.kind == "aggregator"
        for stripe in range(ceil(series / width)):
            key = hosted.label, stripe
            first_due = slot if every_slot else slot + _STAGGER * stripe
            if slot < self._models_due.setdefault(key, first_due) and not final:
                continue
            packed = hosted.save(stripe, slot)
            affordable = len(packed or b"") // (_MODEL_BYTES * width)
            wait = min(max(affordable, _SAVE_EVERY[0]), _SAVE_EVERY[1])
            self._models_due[key] = slot + (1 if packed and every_slot else wait)
            if packed and self._is_new(key, hosted.digest):
                self.put(f"plugin/{hosted.label}", stripe, packed)

    def _is_new(self, key: tuple[str, int], digest: int) -> bool:
        """An idle plugin's state is not written again."""
        is_new = self._model_digests.get(key) != digest
        self._model_digests[key] = digest
        return is_new
