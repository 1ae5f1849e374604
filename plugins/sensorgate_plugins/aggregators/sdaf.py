"""Similarity-aware data aggregation using fuzzy c-means: Wan et al., EURASIP JWCN 2019:59."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np

from sensorgate.api import (
    Aggregate,
    Aggregator,
    Bools,
    Floats,
    Ints,
    Memory,
    Span,
    Status,
    Window,
    option,
    per_series,
)
from sensorgate_plugins.aggregators._fuzzy import (
    HUGE,
    Nodes,
    Partition,
    best_partition,
    clusters_for_coverage,
    partition,
)
from sensorgate_plugins.imputers._masked import mean, ratio
from sensorgate_plugins.outliers._support import (
    SupportOptions,
    by_field,
    support_degree,
    support_matrix,
    tolerance,
)


class Record(Memory):
    """How each series has behaved, from which its trust is worked out."""

    normal: Floats = per_series(0.0)
    outliers: Floats = per_series(0.0)
    counted: Floats = per_series(-np.inf)


class Sdaf(Aggregator):
    """One value for each cluster of nodes that stand together and read alike, weighted by trust.

    Each span gives one message, in which `fields` lists every field's clusters from the lowest to
    the highest. A cluster has its `value`, its `members` with their `weight`, `trust`, `support`
    and `membership`, and a count of its `statuses`. Suspect readings and unsupported members stay
    out of `value`; where they would change it, `with_suspect` has them in. A field is never split
    into clusters of fewer than three nodes, since two cannot outvote a faulty one. Add the detector
    `support` to drop single outliers and keep the rest of a node's span.
    """

    class Options(SupportOptions, frozen=True):
        clusters: Annotated[
            int, option("The most clusters of each field; 0 to work it out", ge=0)
        ] = 0
        side: Annotated[
            float, option("Side of the square area, to get the clusters from coverage", ge=0)
        ] = 0
        radio_range: Annotated[
            float, option("A node's radio range, in the unit of `side`", ge=0)
        ] = 0
        coverage: Annotated[
            float, option("Share of the area to cover: the paper's δ", gt=0, lt=1)
        ] = 0.9
        half_life: Annotated[
            float, option("Slots after which a reading counts half towards trust", ge=1)
        ] = 240

        def __post_init__(self) -> None:
            if bool(self.side) != bool(self.radio_range):
                raise ValueError("give both side and radio_range, or neither")
            if self.side and self.clusters:
                raise ValueError("give either clusters, or side and radio_range")

    options: Options
    memory: Record

    def start(self) -> None:
        # The paper's a and b, and the slot up to which they have been counted.
        self.memory = Record()

    def aggregate(self, span: Span) -> Iterator[Aggregate]:
        fields = {}
        for columns in by_field(span.window):
            heard = ~np.isnan(span.window.values[self._compared(span), columns]).all(axis=0)
            columns = columns[heard & ~np.isnan(span.values[:, columns]).all(axis=0)]
            if len(columns):
                fields[span.window.columns.field[columns[0]]] = list(self._clusters(span, columns))
        if fields:
            yield Aggregate({"fields": fields})

    def _compared(self, span: Span) -> slice:
        return slice(-max(self.options.slots, len(span.values)), None)

    def _clusters(self, span: Span, columns: Ints) -> Iterator[dict[str, Any]]:
        window = span.window
        rows = self._compared(span)
        block = window.trusted(rows, columns)
        # A node with nothing but suspect readings is placed, and judged, by those.
        block = np.where(np.isnan(block).all(axis=0), window.values[rows, columns], block)
        positions = window.columns.position[columns]
        placed = not np.isnan(positions).any()
        nodes = Nodes(_without_gaps(block), self._trust(columns, 1), positions if placed else None)
        found = self._partition(nodes)
        flat = tolerance(window, columns, block)
        for cluster in np.unique(found.cluster_of):
            inside = found.cluster_of == cluster
            members = columns[inside]
            support = support_degree(support_matrix(block[:, inside], flat))
            # If no member is supported there is no consensus to depart from, and all count.
            threshold = self.options.threshold
            rejected = (support < threshold) & (support >= threshold).any()
            if not span.revised:
                self._count(span, members, rejected)
            trust = self._trust(members, _attenuation(window, rows, members))
            details = {
                "trust": trust,
                "support": support,
                "membership": found.membership[cluster, inside],
            }
            yield _describe(span, members, rejected, details)

    def _partition(self, nodes: Nodes) -> Partition:
        options = self.options
        count = options.clusters
        if options.side:
            count = clusters_for_coverage(options.side, options.radio_range, options.coverage)
        return partition(nodes, count) if count else best_partition(nodes)

    def _count(self, span: Span, members: Ints, rejected: Bools) -> None:
        """Section 5.2: add the readings to a and b, once each even if spans overlap. Both fade."""
        memory = self.memory
        slot = span.window.slot
        passed = np.abs(slot - memory.counted[members])
        age = np.arange(len(span.status))[::-1, None]
        status = np.where(age < passed, span.status[:, members], Status.ABSENT)
        sound = np.isin(status, (Status.MEASURED, Status.HELD)).sum(axis=0)
        flagged = np.isin(status, (Status.SUSPECT, Status.REPLACED)).sum(axis=0)
        kept = 0.5 ** np.minimum(passed / self.options.half_life, 100)
        memory.normal[members] = kept * memory.normal[members] + sound * ~rejected
        memory.outliers[members] = kept * memory.outliers[members] + sound * rejected + flagged
        memory.counted[members] = slot

    def _trust(self, columns: Ints, attenuation: Floats | float) -> Floats:
        """Eq. 22: the mean of the beta distribution."""
        normal = self.memory.normal[columns]
        outliers = self.memory.outliers[columns]
        trust: Floats = (normal + 1) / (normal + attenuation * outliers + 2)
        return trust


def _attenuation(window: Window, rows: slice, members: Ints) -> Floats:
    """Eq. 21: each member's delay over the cluster's mean; 1 where it is unknown."""
    delays = np.maximum(
        mean(window.delays[rows, window.columns.node_id[members]].astype(np.float64)), 0
    )
    return np.nan_to_num(ratio(delays, mean(delays)), nan=1)


def _without_gaps(block: Floats) -> Floats:
    """[node, slot], with straight lines across the gaps."""
    slots = np.arange(len(block))
    return np.array(
        [
            np.interp(slots, slots[~np.isnan(series)], series[~np.isnan(series)])
            for series in np.clip(block, -HUGE, HUGE).T
        ]
    )


def _describe(
    span: Span, members: Ints, rejected: Bools, details: dict[str, Floats]
) -> dict[str, Any]:
    """Eq. 23, with weights that sum to 1, and what went into it."""
    values = span.values[:, members]
    status = span.status[:, members]
    sound = np.where(rejected, np.nan, mean(np.where(status == Status.SUSPECT, np.nan, values)))
    weights = np.where(np.isnan(sound), 0, details["trust"])
    details = {"weight": ratio(weights, weights.sum(), 0), **details}
    value = _number(mean(sound, weights))
    with_suspect = _number(mean(mean(values), details["trust"]))
    counts = np.bincount(status.ravel(), minlength=len(Status.NAMES))
    return {
        "value": value,
        **({} if with_suspect == value else {"with_suspect": with_suspect}),
        "statuses": {
            name: int(counts[code])
            for code, name in enumerate(Status.NAMES)
            if code and counts[code]
        },
        "members": {
            span.window.columns.node[column]: {
                name: _number(each[at], 4) for name, each in details.items()
            }
            for at, column in enumerate(members)
        },
    }


def _number(value: Floats, digits: int = 12) -> float | None:
    return None if np.isnan(value) else float(f"{value:.{digits}g}")
