"""How good estimates and flags are. A figure that cannot be worked out is NaN."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sensorgate.api import Bools, Floats, Status
from sensorgate.evaluation.running import View

LEAST_RATIO = 1e-3  # one exact field must not outweigh all the others


@dataclass(frozen=True)
class Accuracy:
    cells: int
    mae: float
    rmse: float
    mape: float
    """In percent, over the readings that are not zero."""
    r2: float
    answered: float
    """The share of the cells that got a value. The errors are over those."""
    own: float
    """The share that the method estimated itself, and not its fallback."""
    coverage: float
    """The share whose reading lies within the 90% interval."""
    width: float
    """The mean width of that interval."""


@dataclass(frozen=True)
class Detection:
    faulty: int
    detected: float
    """The share of the faulty readings that were flagged."""
    false_alarms: float
    """The share of the sound readings that were flagged."""
    false_replacements: float
    precision: float
    f1: float


def accuracy(truth: Floats, view: View, cells: Bools, method: str = "") -> Accuracy:
    """Over the `cells`, which should be of one field, as errors have its unit."""
    answered = cells & ~np.isnan(view.value)
    true = truth[answered]
    error = view.value[answered] - true
    variance = _mean((true - _mean(true)) ** 2)
    return Accuracy(
        cells=int(cells.sum()),
        mae=_mean(np.abs(error)),
        rmse=math.sqrt(_mean(error**2)),
        mape=100 * _mean(np.abs(error[true != 0] / true[true != 0])),
        r2=1 - _mean(error**2) / variance if variance > 0 else math.nan,
        answered=_mean(answered[cells]),
        own=_mean((view.by(method) & answered)[cells]) if method else math.nan,
        coverage=_mean(((view.low <= truth) & (truth <= view.high))[cells]),
        width=_mean((view.high - view.low)[cells & np.isfinite(view.high)]),
    )


def detection(view: View, faulty: Bools, sound: Bools) -> Detection:
    flagged = view.flagged
    hits = int(flagged[faulty].sum())
    false = int(flagged[sound].sum())
    return Detection(
        faulty=int(faulty.sum()),
        detected=_mean(flagged[faulty]),
        false_alarms=_mean(flagged[sound]),
        false_replacements=_mean(view.status[sound] == Status.REPLACED),
        precision=hits / (hits + false) if hits + false else math.nan,
        f1=2 * hits / (hits + false + int(faulty.sum())) if faulty.any() else math.nan,
    )


def relative_error(truth: Floats, estimates: Floats, baseline: Floats, cells: Bools) -> float:
    """Mean absolute error over the baseline's, as a geometric mean over the fields.

    So units do not matter. A cell with no estimate counts as the baseline's.
    """
    ratios = []
    for at in range(truth.shape[2]):
        scored = cells[..., at] & ~np.isnan(baseline[..., at])
        true, base, estimate = (values[..., at][scored] for values in (truth, baseline, estimates))
        if (base_error := _mean(np.abs(base - true))) > 1e-12:
            error = _mean(np.abs(np.where(np.isnan(estimate), base, estimate) - true))
            ratios.append(max(error / base_error, LEAST_RATIO))
    return geometric_mean(ratios)


def resampled_errors(
    truth: Floats, estimates: Floats, baseline: Floats, cells: Bools, draws: Floats
) -> Floats:
    """`relative_error` for each row of `draws`, which weights equal parts of the slots."""
    scored = cells & ~np.isnan(baseline)
    starts = np.linspace(0, len(truth), draws.shape[1], endpoint=False).astype(int)
    error, base_error = (
        draws @ np.add.reduceat(np.where(scored, np.abs(values - truth), 0).sum(axis=1), starts)
        for values in (np.where(np.isnan(estimates), baseline, estimates), baseline)
    )
    usable = base_error > 1e-12
    logs = np.log(np.maximum(error / np.where(usable, base_error, 1), LEAST_RATIO)) * usable
    errors: Floats = np.exp(logs.sum(axis=1) / np.maximum(usable.sum(axis=1), 1))
    return errors


def geometric_mean(figures: Iterable[float]) -> float:
    return math.exp(_mean(np.log([figure for figure in figures if figure > 0])))


def last_value(values: Floats) -> Floats:
    """What most gateways publish in a gap."""
    rows = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    return np.take_along_axis(
        values, np.maximum.accumulate(np.where(np.isnan(values), 0, rows)), axis=0
    )


def straight_line(values: Floats) -> Floats:
    """What most people draw across a gap afterwards. It stays level after the last reading."""
    filled = values.reshape(len(values), -1).copy()
    rows = np.arange(len(values))
    for series in filled.T:
        if (known := ~np.isnan(series)).any():
            series[:] = np.interp(rows, rows[known], series[known], left=np.nan)
    return filled.reshape(values.shape)


def _mean(figures: Floats | Bools) -> float:
    return float(figures.mean()) if figures.size else math.nan
