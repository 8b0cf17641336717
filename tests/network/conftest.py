import numpy as np
import pytest
import shapely

import fracjax as fj


@pytest.fixture(scope="session")
def real(data):
    """Return a function that reads one of the real maps."""
    sources = {
        "pontrelli": ("pontrelli/Set_a.shp", "pontrelli/Interpretation_boundary.shp"),
        "salza": ("salza/Set_1.shp", "salza/Set_2.shp", "salza/Interpretation_boundary.shp"),
        "kb11": ("kb11/KB11_traces.geojson", "kb11/KB11_area.geojson"),
        "hastholmen": tuple(f"hastholmen/hastholmen_{x}.geojson" for x in ("traces", "area")),
    }

    def real(name, **options):
        *traces, boundary = (data / file for file in sources[name])
        return fj.read_network(traces, boundary, **options)

    return real


@pytest.fixture(scope="session")
def sticks():
    """Return a function that scatters straight traces evenly over a square, and beyond it."""

    def sticks(count, azimuth=None, *, spread=5, length=2.0, side=20, seed=0):
        rng = np.random.default_rng(seed)
        angle = (
            rng.uniform(0, 180, count) if azimuth is None else rng.normal(azimuth, spread, count)
        )
        along = np.column_stack([np.sin(np.radians(angle)), np.cos(np.radians(angle))])
        half = rng.uniform(0.25, 0.75, (count, 1)) * length * along
        centre = rng.uniform(-length, side + length, (count, 2))
        return list(shapely.linestrings(np.stack([centre - half, centre + half], axis=1)))

    return sticks
