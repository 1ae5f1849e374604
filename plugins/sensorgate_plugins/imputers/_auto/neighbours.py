"""Chooses the series that help to estimate another, and how many slots late to take each."""

import numpy as np

from sensorgate.api import Columns, Floats, Ints, Kind
from sensorgate_plugins.imputers._auto import NEIGHBOURS, TINY, Singles, Stored, bands
from sensorgate_plugins.imputers._auto.unbroken import Unbroken

_POOL = 64  # series compared with the one in hand, however many there are
# The most of each sort in the pool.
_OWN_FIELDS = 12
_NEAREST = 12
_SECOND_HAND = 20
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_SHORTLIST = 24
_SIBLING_BONUS = 4  # the node's other fields often explain just what the neighbours leave over
_DELAYED = {1: 10, 3: 4, 12: 3}  # slots late, and how many of the shortlist are also offered so
_LIKENESS_LAGS = (2, 2), (12, 6)  # changes over so many slots, taken every so many
_CHOICE_LAGS = (1, 1), (4, 4), (16, 8)
_MOST_CHANGES = 512
# so high that a neighbour's near twin is still worth having, for when the first is silent
_RIDGE = 0.2


class Chooser:
    """Narrows all series to a pool, that to a shortlist of the most alike, and that to the best
    team.
    """

    def __init__(self, memory: Stored, past: Unbroken) -> None:
        self._memory = memory
        self._past = past
        self._draws = 0

    def choose(self, columns: Columns, column: int, rows: int) -> tuple[Ints, Ints]:
        """The inputs' columns and delays, judged on the newest `rows`.

        The first is the series itself.
        """
        shortlist = self._most_alike(columns, column, self._pool(columns, column), rows)
        offers = [
            (np.array([column]), 0),
            (shortlist, 0),
            *((shortlist[:n], late) for late, n in _DELAYED.items()),
        ]
        end = self._past.newest + 1
        levels = np.concatenate(
            [self._past.levels[some, end - late - rows : end - late] for some, late in offers]
        )
        measured = self._past.ages[column, end - rows : end] == 0
        recency = bands.fading(rows) * measured
        correlations = []
        for lag, stride in _CHOICE_LAGS:
            if rows >= 3 * lag:
                later, earlier = _pairs(rows, lag, stride)
                weights = recency[later] * measured[earlier] + bands.ESTIMATED_WEIGHT
                correlations.append(_correlation(levels[:, later] - levels[:, earlier], weights))
        team = [0, *_best_team(np.array(correlations))]
        sources = np.concatenate([some for some, _ in offers])
        return sources[team], np.repeat(
            [late for _, late in offers], [len(some) for some, _ in offers]
        )[team]

    def _pool(self, columns: Columns, column: int) -> Ints:
        """All other gauges; or among many the present choice, the node's own, the nearest, theirs,
        and strangers.
        """
        listed = np.arange(len(columns))
        if len(columns) > _POOL:
            chosen = self._memory.neighbours
            mine = chosen[column][chosen[column] >= 0]
            peers = (columns.field_id == columns.field_id[column]).nonzero()[0]
            sorts = [
                mine,
                (columns.node_id == columns.node_id[column]).nonzero()[0][:_OWN_FIELDS],
                _nearest(columns, column, peers),
                self._draw(chosen[mine].ravel(), _SECOND_HAND),
                self._draw(peers, _POOL // 2),
                self._draw(listed, _POOL),
            ]
            listed = np.array(
                [each for each in dict.fromkeys(np.concatenate(sorts).tolist()) if each >= 0]
            )
            listed = listed[listed < len(columns)]
        pool: Ints = listed[(columns.kind[listed] == Kind.GAUGE) & (listed != column)]
        return pool[:_POOL]

    def _draw(self, among: Ints, count: int) -> Ints:
        """Spread evenly, and different each time. numpy's random numbers would cost megabytes to
        import.
        """
        self._draws += count
        shares = np.arange(self._draws - count, self._draws) * _GOLDEN_RATIO % 1
        return among[(shares * len(among)).astype(np.int64)] if len(among) else among

    def _most_alike(self, columns: Columns, column: int, pool: Ints, rows: int) -> Ints:
        """Best first, by the correlation of changes between slots near which both have readings."""
        past = self._past
        both = np.concatenate([[column], pool])
        span = slice(past.newest + 1 - rows, past.newest + 1)
        levels = past.levels[both, span]
        ages = past.ages[both, span]
        likeness = np.zeros(len(both))
        for lag, stride in _LIKENESS_LAGS:
            if rows >= 3 * lag:
                later, earlier = _pairs(rows, lag, stride)
                usable = np.maximum(ages[:, later].copy(), ages[:, earlier].copy()) < lag // 2
                changes = levels[:, later] - levels[:, earlier]
                # Square roots keep one spike from making or breaking a likeness.
                changes *= (usable & usable[0]) / np.sqrt(abs(changes) + TINY)
                power = np.vecdot(changes, changes).astype(np.float64)
                likeness += (changes @ changes[0]).astype(np.float64) ** 2 / (
                    power * power[0] + TINY
                )
        likeness = likeness[1:] * np.where(
            columns.node_id[pool] == columns.node_id[column], _SIBLING_BONUS, 1
        )
        best = np.argsort(-likeness, stable=True)[:_SHORTLIST]
        return pool[best[likeness[best] > 0]]


def _nearest(columns: Columns, column: int, peers: Ints) -> Ints:
    if not np.isfinite(columns.position[column, 0]):
        return peers[:0]
    if len(peers) <= _NEAREST:
        return peers
    offsets = columns.position[peers] - columns.position[column]
    return peers[np.argpartition(np.vecdot(offsets, offsets), _NEAREST)[:_NEAREST]]


def _pairs(rows: int, lag: int, stride: int) -> tuple[slice, slice]:
    """The newest slots at this stride, and those `lag` before them."""
    first = max(lag, rows - _MOST_CHANGES * stride)
    return slice(first, rows, stride), slice(first - lag, rows - lag, stride)


def _correlation(changes: Singles, weights: Singles) -> Floats:
    covariance = bands.covariance(changes, weights).astype(np.float64)
    inverse = 1 / np.sqrt(covariance.diagonal() + TINY)
    correlation: Floats = covariance * inverse * inverse[:, None]
    return correlation


def _best_team(correlations: Floats) -> list[int]:
    """Forward selection on `[lag, input, input]`: each pick explains most of what the others left
    of input 0.
    """
    lags, count = correlations.shape[:2]
    correlations += _RIDGE * np.diag(np.arange(count) > 0)
    shared = correlations[:, 0].copy()
    own = correlations.diagonal(axis1=1, axis2=2) + 1e-9
    factors = np.zeros((lags, NEIGHBOURS, count))  # rows of a Cholesky factor, pivoted on the picks
    team: list[int] = []
    for place in range(min(NEIGHBOURS, count - 1)):
        gain = (shared * shared / own / own[:, :1]).sum(axis=0)
        pick = 1 + int(gain[1:].argmax())
        if not gain[pick] > 0:
            break
        team.append(pick)
        row = correlations[:, pick] - (factors[:, None, :, pick] @ factors)[:, 0]
        factors[:, place] = row = row / np.sqrt(own[:, pick, None])
        shared -= row * row[:, :1]
        own -= row * row
        own[:, pick] = np.inf
    return team
