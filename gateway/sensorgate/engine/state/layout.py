"""The roster as arrays by column, for work on a whole slot."""

from dataclasses import replace

import numpy as np

from sensorgate.api import Bools, Columns, Identity, Ints, Kind
from sensorgate.api.arrays import read_only
from sensorgate.config import FieldConfig, StreamConfig
from sensorgate.engine.state.heard import NEVER
from sensorgate.engine.state.roster import Node, Roster, Series

_VACANT = Series(Node(0, "", NEVER, born={"": 0}), "", FieldConfig(), Identity(kind="event"))
_NO_RANGE = -np.inf, np.inf
_NO_PLACE = np.nan, np.nan


class Layout:
    """Made anew whenever a series is added or dropped."""

    def __init__(self, roster: Roster, config: StreamConfig) -> None:
        every = [series or _VACANT for series in roster.series]
        settings = [series.settings for series in every]
        reporting = [each.reporting or config.reporting for each in settings]
        ranges = np.array([each.range or _NO_RANGE for each in settings], float).reshape(-1, 2)
        places = [config.places.get(series.node.name, _NO_PLACE) for series in every]
        self.edition = roster.edition
        self.used: Bools = np.array([series is not None for series in roster.series], bool)
        self.owners = [series.node.index for series in every]
        """Each column's node, as a list, which is quicker for single columns."""
        self.columns = Columns.of(
            [(series.node.name, series.field) for series in every],
            node_id=np.array(self.owners, np.int64),
            on_change=np.array([each == "on_change" for each in reporting], bool),
            low=ranges[:, 0],
            high=ranges[:, 1],
            sentinels=[each.sentinels or () for each in settings],
            position=np.array(places, float).reshape(-1, 2),
            born=np.array([series.node.born[series.field] for series in every], np.int64),
        )
        gaps = {each: config.gap_slots(each) for each in set(reporting)}
        self.gap: Ints = np.array([gaps[each] for each in reporting], np.int64)
        """`max_gap` in slots."""
        self.node_gap: Ints = np.zeros(len(roster.by_index), np.int64)
        """By node: the longest `gap` of its series."""
        np.maximum.at(self.node_gap, self.columns.node_id[self.used], self.gap[self.used])
        self._series = every
        self._wordy = np.zeros(len(every), bool)
        self.reidentify()

    def reidentify(self) -> None:
        """Take over what the series are now taken for."""
        identities = tuple(series.identity for series in self._series)
        self._kind = np.array([Kind.code(each.kind) for each in identities], np.int64)
        guessed = np.array([each.kind_guessed for each in identities], bool)
        self._open_kind = guessed & (self._kind != Kind.EVENT)
        resets = tuple(each.resets for each in identities)
        self.columns = replace(self.columns, identity=identities, resets=resets)
        self._sort()

    def follow(self, wordy: Bools) -> None:
        """A series with no stated kind is a state for as long as it sends text or booleans."""
        if wordy.tobytes() != self._wordy.tobytes():
            self._wordy = wordy.copy()
            self._sort()

    def _sort(self) -> None:
        kind = np.where(self._wordy & self._open_kind, Kind.STATE, self._kind)
        self.columns = replace(self.columns, kind=read_only(kind))
        periodic = ~self.columns.on_change
        self.lasting: Bools = kind != Kind.EVENT
        """It has a value between readings."""
        self.estimated: Bools = periodic & ((kind == Kind.GAUGE) | (kind == Kind.ANGLE))
        self.held: Bools = self.lasting & ~self.estimated
        self.counting: Bools = periodic & (kind == Kind.COUNTER)
        self.median: Bools = periodic & (self._kind == Kind.GAUGE)
        """Several readings in one slot reduce to their median, and not to the last."""
