"""Curves in GIS files. GDAL turns each into segments, at an angle that only a setting controls."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyogrio
import shapely
from numpy.typing import NDArray

from fracjax.io.curves import check_vertices
from fracjax.network.layers import Geometries, Indices
from fracjax.network.lines import simple_parts
from fracjax.network.segments import Lengths, as_spots

_SETTING = "OGR_ARC_STEPSIZE"
_DEFAULT_STEP = np.radians(4.0)
_FINEST_STEP = 0.01  # Degrees. GDAL allows no less.
_MOST_HALVINGS = 9
_FEWEST_VERTICES = 7  # GDAL gives an arc six segments or more.
_SETTING_IN_USE = threading.Lock()


@dataclass(frozen=True)
class CurvedRows:
    """A layer as GDAL first gave it, with the vertices at which it may have cut a curve short.

    Attributes
    ----------
    read
        Reads the geometries of some rows again.
    row, chord, turn
        For each such vertex: its row, its longer segment, and its change of direction in radians.
    """

    source: str
    geometry: Geometries
    read: Callable[[Indices], Geometries]
    row: Indices
    chord: Lengths
    turn: NDArray[np.float64]

    def redraw(self, deviation: float) -> Geometries:
        """Return the geometries, with each curve read at an angle that suits its radius."""
        coarse = self.chord * self.turn / 8 > deviation  # That is the sagitta.
        row = self.row[coarse]
        turn = self.turn[coarse]
        with np.errstate(divide="ignore"):
            step = np.sqrt(8 * deviation * turn / self.chord[coarse])
            needed = np.ceil(np.log2(_DEFAULT_STEP / step)).clip(1, _MOST_HALVINGS)
        halvings = np.zeros(len(self.geometry))
        np.maximum.at(halvings, row, needed)
        check_vertices((turn / _DEFAULT_STEP * 2 ** halvings[row]).sum(), self.source)
        geometry = self.geometry.copy()
        for count in np.unique(halvings[row]):
            rows = np.flatnonzero(halvings == count)
            with _arc_step(max(np.degrees(_DEFAULT_STEP) / 2**count, _FINEST_STEP)):
                geometry[rows] = self.read(rows)
        return geometry


def find_curves(
    source: str, geometry: Geometries, read: Callable[[Indices], Geometries], *, only_arcs: bool
) -> Callable[[float], Geometries] | None:
    """Return what redraws a layer's curves, if it may have any.

    pyogrio does not say which rows were curves. They bend gently, and an arc's segments are equal.
    A row that only looks so comes back unchanged when it is read again.
    """
    long = np.flatnonzero(shapely.get_num_coordinates(geometry) >= _FEWEST_VERTICES)
    parts, rows = simple_parts(geometry[long])
    xy, part = shapely.get_coordinates(parts, return_index=True)
    with np.errstate(all="ignore"):  # A vertex may have no data.
        steps = np.diff(as_spots(xy))
        length = np.abs(steps)
        chord = np.maximum(length[:-1], length[1:])
        possible = part[:-2] == part[2:]
        if only_arcs:
            possible &= np.abs(np.diff(length)) < 1e-4 * chord
        vertex = np.flatnonzero(possible)
        turn = np.abs(np.angle(steps[vertex + 1] / steps[vertex]))
    # GDAL rounds the number of an arc's segments, and a Bézier curve's are uneven.
    gentle = (turn > 1e-9) & (turn < 4 * _DEFAULT_STEP) & np.isfinite(chord[vertex])
    if not gentle.any():
        return None
    vertex = vertex[gentle]
    row = long[rows[part[vertex]]]
    return CurvedRows(source, geometry, read, row, chord[vertex], turn[gentle]).redraw


@contextmanager
def _arc_step(degrees: float) -> Iterator[None]:
    """Set the angle for the time of one read. The setting holds for the whole process."""
    with _SETTING_IN_USE:
        before = pyogrio.get_gdal_config_option(_SETTING)
        pyogrio.set_gdal_config_options({_SETTING: str(degrees)})
        try:
            yield
        finally:
            pyogrio.set_gdal_config_options({_SETTING: before})
