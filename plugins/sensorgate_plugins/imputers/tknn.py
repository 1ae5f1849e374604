"""K nearest temporal neighbours: eq. 2 of the `tsnn` paper."""

from sensorgate.api import Floats, Gaps, Window
from sensorgate_plugins.imputers._nearby import BestK, TemporalOptions


class Tknn(BestK):
    """The series' readings in nearby slots where the node's other fields were most as now.

    It has no answer unless another gauge of the node has a reading in the slot.
    """

    class Options(TemporalOptions, frozen=True):
        pass

    options: Options

    def by_k(self, window: Window, gaps: Gaps) -> Floats:
        return self.tdnn(window, gaps, self.options.reach)
