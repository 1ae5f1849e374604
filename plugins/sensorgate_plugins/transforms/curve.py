"""A table of points, such as a river's rating curve or a tank's volume."""

from bisect import bisect_left
from typing import Annotated

from sensorgate import api
from sensorgate.api import Step, Transform, option


class Curve(Transform):
    """Draws straight lines between points: `curve(level, points=[[0, 0], [0.5, 12], [1, 60]])`.

    >>> Curve(Curve.Options(points=((0, 0), (2, 10)))).apply(Step([0.5]))
    2.5
    """

    class Options(api.Options, frozen=True):
        points: Annotated[
            tuple[tuple[float, float], ...], option("Pairs of an argument and its result")
        ] = ((0.0, 0.0), (1.0, 1.0))
        extend: Annotated[
            bool, option("Carry the first and last lines on. Otherwise no value lies beyond them")
        ] = False

        def __post_init__(self) -> None:
            if not 2 <= len(dict(self.points)) == len(self.points):
                raise ValueError("points must be two or more pairs, with no argument twice")

    options: Options

    def start(self) -> None:
        self._points = sorted(self.options.points)

    def apply(self, step: Step) -> float | None:
        [value] = step.values
        points = self._points
        if not self.options.extend and not points[0][0] <= value <= points[-1][0]:
            return None
        upper = bisect_left(points, value, 1, len(points) - 1, key=lambda point: point[0])
        left, bottom = points[upper - 1]
        right, top = points[upper]
        return bottom + (top - bottom) * (value - left) / (right - left)
