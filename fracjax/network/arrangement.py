"""Whether fractures along a line show a trend or a pattern, or are regular, random or clustered."""

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr

from fracjax.network.segments import Lengths

FEWEST_SPACINGS = 10
_LEVEL = 0.05
_LEAST_EFFECTIVE_SIZE = 5  # A steady trend has none by the formula, and must still be found.


def arrangement(spacing: pd.Series, run: pd.Series) -> pd.DataFrame:
    """Classify each run of consecutive, complete spacings that is long enough.

    The tests come in order: a trend, a pattern, and then the coefficient of variation.
    """
    long = run.map(run.value_counts()) >= FEWEST_SPACINGS
    spacing, run = spacing[long], run[long]
    runs = spacing.groupby(run)
    count, mean = runs.size(), runs.mean()
    # Equal spacings must tie, although they are differences of rounded positions.
    relative = (spacing / runs.transform("mean")).round(6)
    following = relative.groupby(run).shift(-1)
    position = _spearman(relative, runs.cumcount(), run)
    serial = _spearman(relative.where(following.notna()), following, run)
    size = np.clip(count * (1 - serial) / (1 + serial), _LEAST_EFFECTIVE_SIZE, count)
    low, high = poisson_limits(count.to_numpy(float))
    table = pd.DataFrame(
        {
            "spacings": count,
            "cv": runs.std() / mean,
            "cv_low": low,
            "cv_high": high,
            "rho_position": position,
            "p_trend": 2 * _p_above(position.abs(), size),
            "rho_next": serial,
            "p_pattern": _p_above(serial, count - 1),
        }
    )
    tests = {
        "trend": table.p_trend < _LEVEL,
        "pattern": table.p_pattern < _LEVEL,
        "regular": table.cv < low,
        "clustered": table.cv > high,
    }
    return table.assign(kind=np.select(list(tests.values()), list(tests), "random"))


def poisson_limits(n: Lengths) -> tuple[Lengths, Lengths]:
    """Return the 95 % range of the coefficient of variation of `n` exponential spacings.

    It is a function of Greenwood's statistic, here a shifted lognormal with three of its moments.
    """
    variance = 4 * (n - 1) / ((n + 1) ** 2 * (n + 2) * (n + 3))
    skew = (10 * n - 14) * np.sqrt((n + 2) * (n + 3) / (n - 1)) / ((n + 4) * (n + 5))
    scatter = 2 * np.sinh(np.arcsinh(skew / 2) / 3)  # The lognormal's own coefficient.
    sigma, z = np.sqrt(np.log1p(scatter**2)), ndtri([[_LEVEL / 2], [1 - _LEVEL / 2]])
    greenwood = 2 / (n + 1) + np.sqrt(variance) * np.expm1(sigma * z - sigma**2 / 2) / scatter
    low, high = np.sqrt((n * greenwood - 1) * n / (n - 1))
    return low, high


def _spearman(x: pd.Series, y: pd.Series, run: pd.Series) -> pd.Series:
    a, b = (values.groupby(run).rank() for values in (x, y))
    a, b = (rank - rank.groupby(run).transform("mean") for rank in (a, b))
    ab, aa, bb = (product.groupby(run).sum() for product in (a * b, a * a, b * b))
    return (ab / np.sqrt(aa * bb)).clip(-1, 1)


def _p_above(rho: pd.Series, size: pd.Series) -> pd.Series:
    return stdtr(size - 2, -rho * np.sqrt((size - 2) / (1 - rho**2)))
