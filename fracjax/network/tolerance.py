"""How near the boundary an end must be to lie on it, when the user does not say."""

from typing import Any

import numpy as np
import shapely

from fracjax.network.frames import transform
from fracjax.network.layers import Audit, Geometries, Layer
from fracjax.network.lines import Points, ends, gaps, rings
from fracjax.network.segments import Segments, as_xy

DEFAULT_SHARE = 1e-4
_LARGEST_SHARE = 0.03
_BACKGROUND_SHARE = 0.15
_SMALLEST_CROWD = 6
_ENOUGH_VERTICES = 50


def default_tolerance(
    traces: Geometries, outline: Geometries, sources: list[Layer], crs: Any, audit: Audit
) -> float:
    """Return 1/10,000 of the typical length, or more if the ends have plainly been moved.

    `sources` are the layers as they were read, with the boundary last.
    """
    lengths = shapely.length(traces)
    window = np.ptp(shapely.get_coordinates(outline), axis=0).max()
    typical = min(float(np.median(lengths[lengths > 0])) if lengths.any() else np.inf, window)
    moved = [_rounding(layer, crs) for layer in sources]
    if len({layer.crs for layer in sources} - {None} | {crs}) > 1:
        moved.append(_bending(sources, crs))
    # A grid as coarse as the traces themselves is a drawing on round numbers, not rounding.
    tolerance = max([DEFAULT_SHARE * typical, *(d for d in moved if d < _LARGEST_SHARE * typical)])
    near = gaps(np.vstack(ends(traces)), rings(outline), _BACKGROUND_SHARE * typical)
    if crowded := _crowding(near[near > tolerance], typical):
        audit.note(
            f"Far more ends lie within {crowded:.2g} of the boundary than chance puts "
            "there. They count as on it."
        )
    return float(max(tolerance, crowded))


def _crowding(near: Points, typical: float) -> float:
    """Return the width of a crowd of ends that just miss the boundary, or 0 if there is none.

    Real tips are about as frequent at any small distance, so those farther off give the rate.
    """
    close = near[near < _LARGEST_SHARE * typical]
    if close.size < _SMALLEST_CROWD:
        return 0.0
    rate = (near.size - close.size + 1) / ((_BACKGROUND_SHARE - _LARGEST_SHARE) * typical)
    excess = np.arange(1, close.size + 1) - 3 * rate * close
    if excess.max() < _SMALLEST_CROWD:
        return 0.0
    return min(1.5 * close[excess.argmax()], _LARGEST_SHARE * typical)


def _rounding(layer: Layer, crs: Any) -> float:
    """Return how far rounding to a number of decimals can have moved an end from an edge."""
    xy = shapely.get_coordinates(layer.geometry)
    step = max(layer.resolution, _grid_step(xy))
    if not step and layer.redraw is not None:
        # The vertices within a curve were computed, and lie on no grid.
        step = _grid_step(np.vstack(ends(rings(layer.geometry))))
    if not step:
        return 0.0
    diagonal = np.array([xy[0], xy[0] + step])
    return float(np.hypot(*np.ptp(_into(diagonal, layer.crs, crs), axis=0)))


def _grid_step(xy: Points) -> float:
    """Return the power of ten to which many points were rounded, or 0."""
    if len(xy) < _ENOUGH_VERTICES:
        return 0.0
    xy = xy[:: max(len(xy) // 1000, 1)]
    offset, noise = xy - xy[0], 8 * np.spacing(np.abs(xy).max())
    step = 10 ** np.ceil(np.log10(np.abs(offset).max() + noise))
    while step > 20 * noise:
        if np.abs(offset - step * np.round(offset / step)).max() <= noise:
            return float(step)
        step /= 10
    return 0.0


def _bending(sources: list[Layer], crs: Any) -> float:
    """Return twice the most that a straight edge of the boundary bows in another layer's CRS."""
    edges = map(as_xy, Segments.of(rings(sources[-1].geometry))[:2])
    start, end = (_into(points, sources[-1].crs, crs) for points in edges)
    bow = 0.0
    for other in {layer.crs for layer in sources} - {None, crs}:
        middle = transform(
            (transform(start, crs, other) + transform(end, crs, other)) / 2, other, crs
        )
        bow = max(bow, np.hypot(*(middle - (start + end) / 2).T).max(initial=0.0))
    return 2 * bow


def _into(points: Points, source: Any, target: Any) -> Points:
    return points if source is None or source == target else transform(points, source, target)
