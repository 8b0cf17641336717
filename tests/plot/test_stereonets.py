import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import fracjax as fj
from fracjax.plot.stereonets import density, project


def planes_of(*attitudes, **options):
    flat = np.random.default_rng(0).normal(size=(len(attitudes), 30, 3))
    normals = fj.orientation.normal(*np.transpose(attitudes))[:, None]
    return fj.fit_planes(
        flat - 0.999 * normals * np.sum(flat * normals, -1, keepdims=True), **options
    )


def test_a_plane_dipping_east_has_its_pole_west_and_its_great_circle_east():
    ax = fj.plot.stereonet(planes_of((90, 60)), ax=Figure().add_subplot())
    drawn = {line.get_label(): line.get_xydata() for line in ax.lines}
    assert_allclose(drawn["accepted (1)"], [[-(2**0.5) * np.sin(np.radians(30)), 0]], atol=1e-3)
    assert_allclose(drawn["accepted plane"][45], [2**0.5 * np.sin(np.radians(15)), 0], atol=1e-3)
    assert_allclose(np.nanmean(drawn["95 % ellipse"], axis=0), drawn["accepted (1)"][0], atol=1e-4)


def test_the_net_keeps_areas_and_uniform_poles_have_density_one():
    poles = np.random.default_rng(0).normal(size=(100_000, 3))
    poles /= np.linalg.norm(poles, axis=1, keepdims=True)
    assert np.mean(np.linalg.norm(project(poles), axis=1) < 0.5) == pytest.approx(0.25, abs=0.005)
    assert_allclose(density(poles, np.eye(3)[None]), 1, atol=0.15)


def test_poles_either_side_of_vertical_are_one_set():
    poles = fj.orientation.normal([90, 270, 90, 270], [85, 85, 88, 88])
    dips = np.arange(60, 91)
    assert dips[density(poles, fj.orientation.normal(90, dips)[None]).argmax()] == 90


def test_the_quality_figure_draws_the_three_thresholds():
    planes = planes_of((10, 20), (30, 40), min_breadth=0.5, max_variance=0.01, min_ratio=20)
    tests, fernandez = fj.plot.plane_quality(planes, figure=Figure()).axes
    _, dots, breadth, variance, ratio = (line.get_xydata() for line in tests.lines)
    assert_allclose(dots, planes.eigenvalues[:, 1:])
    assert (breadth[0, 0], variance[0, 1]) == (0.25, 0.01)
    assert_allclose(ratio[:, 0] / ratio[:, 1], 20)
    assert_allclose(fernandez.lines[1].get_xydata().T, [planes.k, planes.m])


def test_a_patch_shows_its_residuals():
    planes = planes_of((10, 20), (30, 40))
    face = fj.plot.patch(planes, 1, figure=Figure()).axes[0]
    assert_allclose(face.collections[0].get_array(), planes.residuals[1], atol=1e-12)
    with pytest.raises(fj.InputError, match="Name one of the patches"):
        fj.plot.patch(planes)
