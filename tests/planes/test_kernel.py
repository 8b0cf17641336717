import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from numpy.testing import assert_allclose

import fracjax as fj

SQUARE = np.array([[0.0, 0, 0], [1, 0, 0.5], [0, 1, 0], [1, 1, 0.5]])


@pytest.mark.parametrize(("dtype", "degrees"), [(np.float32, 1e-3), (np.float64, 1e-10)])
def test_it_runs_under_jit_and_vmap_in_the_callers_precision(dtype, degrees, patches, svd, angle):
    points = patches(50, 12, [2, 1, 0.1])[0].astype(dtype)
    with jax.enable_x64(dtype == np.float64):
        fit = jax.jit(jax.vmap(fj.plane_kernel))(points)
    assert fit.normal.dtype == dtype
    assert angle(np.asarray(fit.normal), svd(points.astype(float))[1]).max() < degrees


@pytest.mark.parametrize("round_patch", [False, True])
def test_its_gradients_match_differences(round_patch, patches, x64):
    level_square = SQUARE * [1, 1, 0] + [[0, 0, 0.1], [0, 0, -0.1], [0, 0, -0.1], [0, 0, 0.1]]
    points = level_square if round_patch else patches(1, 4, [2, 1, 0.1])[0][0]

    @jax.jit
    def outputs(points, weights):
        fit = fj.plane_kernel(points, weights)
        return fit.normal, fit.centroid, fit.eigenvalues[2]

    check_grads(outputs, (points, np.ones(4)), order=1, eps=1e-6)


def test_padding_reaches_neither_values_nor_gradients(x64):
    padded, weights = np.vstack([np.full(3, np.nan), SQUARE]), jnp.array([0, 1, 1, 1, 1])
    slopes = jax.jit(jax.grad(lambda *args: fj.plane_kernel(*args).normal[0]))
    assert_allclose(slopes(padded, weights), np.vstack([np.zeros(3), slopes(SQUARE)]), atol=1e-12)


def test_a_numpy_array_keeps_its_shape_at_map_coordinates():
    near, far = (fj.plane_kernel(0.01 * SQUARE + shift) for shift in (0, [5e5, 5e6, 1e3]))
    assert_allclose(far.normal, near.normal, atol=1e-5)
    assert_allclose(far.centroid, [5e5, 5e6, 1e3], rtol=1e-5)
