import geopandas as gpd
import numpy as np
import pytest
import shapely
from scipy import stats

import fracjax as fj
from fracjax.orientation import normal


@pytest.fixture(scope="session")
def cut_discs():
    """Return a function that maps a level square through discs, and gives their P32.

    The radii are lognormal with mu 0 and sigma 0.5, and the poles lie about 090/60 with kappa 50.
    """

    def cut_discs(seed, side=40.0, density=0.2, margin=9.0):
        rng = np.random.default_rng(seed)
        reach = np.array([side / 2 + margin] * 2 + [margin])
        count = rng.poisson(density * 8 * reach.prod())
        centre, radius = rng.uniform(-reach, reach, (count, 3)), rng.lognormal(0, 0.5, count)
        pole = stats.vonmises_fisher(normal(90, 60), 50).rvs(count, random_state=rng)
        strike = np.cross(pole, [0, 0, 1])
        strike /= np.linalg.norm(strike, axis=1)[:, None]
        down = np.cross(pole, strike)
        away = -centre[:, 2] / down[:, 2]
        cut = np.abs(away) < radius
        middle = (centre + away[:, None] * down)[cut, :2]
        half = np.sqrt(radius[cut] ** 2 - away[cut] ** 2)[:, None] * strike[cut, :2]
        lines = shapely.linestrings(np.stack([middle - half, middle + half], axis=1))
        edge = shapely.box(-side / 2, -side / 2, side / 2, side / 2)
        layers = gpd.GeoSeries(lines[shapely.intersects(lines, edge)]), gpd.GeoSeries([edge])
        network = fj.read_network(*(x.set_crs(3067).to_frame("geometry") for x in layers))
        return network, density * np.pi * np.exp(2 * 0.5**2)

    return cut_discs


@pytest.fixture(scope="session")
def model(cut_discs):
    return fj.dfn_model(cut_discs(0)[0], (90, 60, 50), models="lognormal")
