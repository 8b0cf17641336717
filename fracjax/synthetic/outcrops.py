"""One realisation of a set, as lines on a map."""

from typing import Any

import shapely

from fracjax.synthetic.scatter import FractureSet
from fracjax.synthetic.shapes import Shape
from fracjax.synthetic.surveys import Survey
from fracjax.synthetic.trials import Trials


def lines_over(fractures: FractureSet, window: Any, seed: int, stream: int = 0) -> Any:
    """Return the traces that meet a polygon. They run on beyond it."""
    return meeting(Trials(Survey.of(fractures, Shape.of(window)), seed, stream), 0, window)


def polygon_of(shape: Shape) -> Any:
    """Return a shape as it lies on the map."""
    rings = [(shape.centre + shape.turn * x).view(float).reshape(-1, 2) for x in shape.rings]
    return shapely.build_area(shapely.multilinestrings([shapely.linearrings(x) for x in rings]))


def meeting(trials: Trials, number: int, window: Any) -> Any:
    """Return the traces of one realisation that meet its window."""
    lines = shapely.linestrings(trials.traces(number))
    shapely.prepare(window)
    return lines[shapely.intersects(window, lines)]
