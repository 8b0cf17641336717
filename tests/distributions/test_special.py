"""Values and two orders of derivatives, against mpmath."""

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from fracjax.distributions import log_gammainc, log_gammaincc, special

pytestmark = pytest.mark.usefixtures("x64")
mp.mp.dps = 60


def stirling_error(r):
    return mp.loggamma(1 / r) - (1 / r - 0.5) * mp.log(1 / r) + 1 / r - mp.log(2 * mp.pi) / 2


def normal_log_survival(z):
    return mp.log(mp.ncdf(-z)) if z > 0 else mp.log1p(-mp.ncdf(z))


@pytest.mark.parametrize(
    ("name", "truth", "points"),
    [
        ("exp_remainder", lambda u: (mp.expm1(u) - u) / u**2, [-30, -0.51, -0.49, 1e-9, 0.5, 50]),
        ("exprel", lambda u: mp.expm1(u) / u, [-30, -0.51, -0.49, 1e-9, 0.5, 50]),
        ("log1p_remainder", lambda u: (u - mp.log1p(u)) / u**2, [-0.99, -1e-7, 0.3, 40]),
        ("stirling_error", stirling_error, [1e-3, 0.099, 0.101, 1, 30, 1e4]),
        ("normal_log_survival", normal_log_survival, [-30, -3, 0, 2, 9.9, 10.1, 40, 1e3, 1e7]),
        ("log1mexp", lambda x: mp.log1p(-mp.exp(x)), [-1e-12, -0.6, -0.8, -50]),
    ],
)
def test_scalar_functions(name, truth, points):
    function = getattr(special, name)
    for order in range(3):
        expected = [float(mp.diff(truth, mp.mpf(x), order)) for x in points]
        actual = jax.jit(jax.vmap(function))(np.array(points, float))
        assert_allclose(actual, expected, rtol=1e-7 if order == 2 else 1e-10, atol=1e-300)
        function = jax.grad(function)


def test_orders_beyond_the_second_are_right_too():
    third = jax.jit(jax.grad(jax.grad(jax.grad(log_gammaincc))))(2.5, 4.0)
    truth = mp.diff(lambda a: mp.log(mp.gammainc(a, 4, regularized=True)), 2.5, 3)
    assert_allclose(third, float(truth), rtol=1e-8)


def log_tail(a, x, upper):
    """Take the larger tail from the smaller, to keep its digits."""
    small = mp.gammainc(a, *((x, mp.inf) if x > a else (0, x)), regularized=True)
    return mp.log(small) if upper == (x > a) else mp.log1p(-small)


@pytest.mark.parametrize(("function", "upper"), [(log_gammaincc, True), (log_gammainc, False)])
def test_incomplete_gamma(function, upper):
    points = [(a, a * r) for a in (0.06, 0.5, 1.0, 2.0, 30.0) for r in (1e-8, 0.3, 1.0, 1.7, 9.0)]
    points += [(2.0, 800.0), (0.5, 1e4), (900.0, 880.0), (900.0, 1100.0)]

    def both(point):
        return function(*point), jax.grad(lambda p: function(*p))(point)

    (value, gradient), (_, hessian) = (
        jax.jit(jax.vmap(f))(jnp.array(points)) for f in (both, jax.jacfwd(both))
    )
    for i, point in enumerate(points):

        def truth(*orders, point=point):
            return float(mp.diff(lambda a, x: log_tail(a, x, upper), point, orders))

        assert_allclose(value[i], truth(0, 0), rtol=1e-10, atol=1e-300)
        assert_allclose(gradient[i], [truth(1, 0), truth(0, 1)], rtol=1e-8, atol=1e-300)
        # So far into the tail, the last bit of NumPy's quadrature nodes moves the fifth digit.
        rtol = 1e-4 if point == (0.5, 1e4) else 1e-5
        assert_allclose(hessian[i, 0], [truth(2, 0), truth(1, 1)], rtol=rtol, atol=1e-300)


@pytest.mark.parametrize(("shape", "tolerance"), [(0.01, 1e-7), (0.001, 1e-3)])
def test_incomplete_gamma_at_tiny_shapes(shape, tolerance):
    x = shape * np.array([1e-30, 0.01, 0.99, 1.01, 100, 1e5])
    truth = [float(log_tail(shape, value, True)) for value in x]
    assert_allclose(jax.jit(log_gammaincc)(shape, x), truth, rtol=tolerance)
