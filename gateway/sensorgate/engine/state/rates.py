"""How often each field reports, where that is more seldom than its stream's period.

A logger may send its water level every minute and its pH every quarter of an hour. The pH has lost
nothing in the slots between, so it gets no estimates there. A field's stride is taken from the
configuration, or from a run of equal intervals that chance losses would hardly give.
"""

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Floats, Ints, Memory, per_series

_JITTERY_FROM = 5  # slots; from this stride on, a reading may come a slot early or late
_SLOTS_A_SLOT_OFF = 20  # a sleeping device's timer may be off by this share
# Equal intervals in a row that settle a stride.
_RUN_BESIDE_OTHERS = 4  # while the node's other fields report in between
_RUN = 6
_RUN_IF_SHORT = 12  # below `_JITTERY_FROM`, where losses often give equal intervals
_MISFITS = 2  # intervals in a row that are no multiple of the stride, which end it
_SPARSE_RATE = np.float32(0.05)
_SPARSE = 0.5  # the share of readings that come after a silence
_LONGEST = 2**30

Counts = NDArray[np.int32]


class Rates(Memory):
    stride: Counts = per_series(np.int32(1))
    """The slots from one reading to the next."""
    slack: Counts = per_series(np.int32(0))
    """By how many slots a reading has been late."""
    candidate: Counts = per_series(np.int32(1))
    """The interval that it has kept `run` times in a row."""
    run: Counts = per_series(np.int32(0))
    misfits: Counts = per_series(np.int32(0))
    node_count: Counts = per_series(np.int32(0))
    """In how many slots its node had reported by its last reading after a silence."""
    after_silence: NDArray[np.float32] = per_series(np.float32(0))
    """The share of its recent readings that came after a silence."""
    learned_at: Ints = per_series(0)
    """The slot of the last reading that was learned from."""

    def learn(self, columns: Ints, slot: int, latest: Ints, node_counts: Ints) -> None:
        """From readings in `slot`, whose series were last heard in the slots `latest`.

        A series with a stride of 1 need not be given readings that follow on without a gap.
        """
        intervals = slot - latest
        steady = latest - self.learned_at[columns]
        share = self._share_after_silence(columns, latest)
        self.after_silence[columns] = share + _SPARSE_RATE * ((intervals > 1) - share)
        self.learned_at[columns] = slot
        intervals = np.minimum(intervals, _LONGEST)
        candidate = self.candidate[columns]
        same = np.abs(intervals - candidate) <= candidate // _SLOTS_A_SLOT_OFF
        same &= steady == 0
        run = np.where(same, self.run[columns] + 1, 1)
        candidate = np.where(same, candidate, intervals)
        self.candidate[columns] = candidate
        self.run[columns] = np.minimum(run, _RUN_IF_SHORT)
        # Most silences are chance losses, which neither settle a stride nor end one.
        striding = ((run >= _RUN_BESIDE_OTHERS) | (self.stride[columns] != 1)).nonzero()[0]
        if len(striding):
            self._learn_strides(columns[striding], intervals[striding], node_counts[striding])
        self.node_count[columns] = node_counts

    def _learn_strides(self, columns: Ints, intervals: Ints, node_counts: Ints) -> None:
        candidate = self.candidate[columns]
        needed = np.where(candidate >= _JITTERY_FROM, _RUN, _RUN_IF_SHORT)
        beside_others = node_counts - self.node_count[columns] > np.maximum(intervals // 2, 2)
        needed[beside_others & (candidate >= _JITTERY_FROM)] = _RUN_BESIDE_OTHERS
        stride = self.stride[columns]
        play = (stride >= _JITTERY_FROM) + stride // _SLOTS_A_SLOT_OFF
        off = intervals - stride * np.maximum((intervals + stride // 2) // stride, 1)
        misfits = np.where(np.abs(off) > play, self.misfits[columns] + 1, 0)
        slack = np.maximum(self.slack[columns], np.where(off <= play, off, 0))
        stride = np.where(misfits >= _MISFITS, 1, stride)
        stride = np.where(self.run[columns] >= needed, candidate, stride)
        self.slack[columns] = np.where(stride == self.stride[columns], slack, 0)
        self.stride[columns] = stride
        self.misfits[columns] = misfits

    def is_sparse(self, columns: Ints, latest: Ints) -> Bools:
        """Which of these are silent in most slots, at no regular rate."""
        share = self._share_after_silence(columns, latest)
        sparse: Bools = (share > _SPARSE) & (self.stride[columns] == 1)
        return sparse

    def _share_after_silence(self, columns: Ints, latest: Ints) -> Floats:
        steady = np.maximum(latest - self.learned_at[columns], 0)
        share: Floats = self.after_silence[columns] * (1 - _SPARSE_RATE) ** steady
        return share


def is_due(age: Ints, stride: Ints, slack: Counts) -> Bools:
    """Whether a reading should have come in this slot, `age` slots after the last."""
    waited = age - np.minimum(slack, stride - 1)
    due: Bools = (waited > 0) & (waited % stride == 0)
    return due
