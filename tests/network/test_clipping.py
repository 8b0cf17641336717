import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose

import fracjax as fj
from fracjax.network.clipping import Window, clip


@pytest.mark.parametrize("seed", range(8))
def test_random_maps_agree_with_a_polygon_overlay(seed):
    rng = np.random.default_rng(seed)
    discs = shapely.buffer(
        shapely.points(rng.uniform(0, 20, (16, 2))), rng.uniform(1, 5, 16), quad_segs=2
    )
    window = shapely.union_all(discs[:12]).difference(shapely.union_all(discs[12:]))
    steps = np.stack([rng.uniform(0.1, 2, (300, 6)), rng.normal(size=(300, 6))], axis=-1)
    traces = shapely.linestrings(rng.uniform(-5, 20, (300, 1, 2)) + steps.cumsum(axis=1))

    pieces = clip(traces, Window.of(window), 1e-9)
    parts, owner = shapely.get_parts(shapely.intersection(traces, window), return_index=True)
    parts, owner = parts[~shapely.is_empty(parts)], owner[~shapely.is_empty(parts)]
    ends = sum(shapely.dwithin(shapely.get_point(parts, i), window.boundary, 1e-9) for i in (0, -1))

    def table(owner, lines, ends):
        return sorted(zip(owner, shapely.length(lines), ends, strict=True))

    assert_allclose(
        table(pieces.trace, pieces.lines, pieces.censored_ends), table(owner, parts, ends)
    )


def test_kb11_has_its_published_boundary_ends_and_intensity(data):
    network = fj.read_network(data / "kb11/KB11_traces.geojson", data / "kb11/KB11_area.geojson")
    assert network.traces.censored_ends.sum() == 114
    assert network.traces["length"].sum() / network.boundary.area == pytest.approx(1.2631, abs=5e-5)


def test_every_row_of_the_raw_hastholmen_map_is_accounted_for(data):
    folder = data / "hastholmen"
    network = fj.read_network(
        folder / "hastholmen_traces.geojson", folder / "hastholmen_area.geojson"
    )
    assert {*network.traces.source_row, *network.audit.source_row.dropna()} == set(range(492))


@pytest.mark.parametrize("tolerance", [1e-8, 1e-3])
def test_the_papers_flags_hold_over_a_range_of_tolerances(tolerance, data):
    folder = data / "salza"
    network = fj.read_network(
        folder / "Set_2.shp", folder / "Interpretation_boundary.shp", tolerance=tolerance
    )
    published = fj.read_lengths(folder / "published_lengths_2.csv")
    assert network.lengths().censored.tolist() == published.censored.tolist()
