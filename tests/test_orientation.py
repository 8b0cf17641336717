import numpy as np
from pytest import approx

from fracjax.orientation import azimuth, mean_azimuth


def test_azimuth_ignores_the_sense_of_a_line():
    assert azimuth([1, -1, 0, -1e-17], [-1, 1, -1, 1]).tolist() == [135, 135, 0, 0]


def test_the_mean_turns_with_the_map():
    rng = np.random.default_rng(0)
    scatter = rng.normal(0, 8, 50)
    for centre in rng.uniform(0, 180, 20):
        assert mean_azimuth((centre + np.append(scatter, -scatter)) % 180) == approx(centre)


def test_the_mean_is_weighted():
    assert mean_azimuth([170, 30], [2, 1]) == approx(mean_azimuth([170, 170, 30]))
