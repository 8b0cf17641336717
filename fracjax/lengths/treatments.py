"""One family under each way to treat censoring, as in Benedetti et al."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from fracjax.display import Block, Printable
from fracjax.distributions.family import Family
from fracjax.errors import FitError, unknown
from fracjax.lengths import methods
from fracjax.lengths.distances import distances
from fracjax.lengths.fitting import fit
from fracjax.lengths.product_limit import KaplanMeier, kaplan_meier
from fracjax.lengths.result import Fit
from fracjax.sample import Sample


@dataclass(frozen=True, eq=False, repr=False)
class MethodComparison(Printable):
    """A family fitted by each method. ``comparison["drop"]`` is that method's `Fit`.

    Attributes
    ----------
    table
        A row for each method: the parameters, ``mean``, ``mean_stderr``, ``std``, ``ks`` and
        ``status``. There is no AIC, since those of different methods do not compare.
    kaplan_meier
        The estimate by the sample's default method, from which every ``ks`` is measured.
    """

    table: pd.DataFrame
    fits: Mapping[str, Fit]
    kaplan_meier: KaplanMeier

    def __getitem__(self, method: str) -> Fit:
        if method not in self.table.index:
            raise unknown("method", method, self.table.index)
        if method not in self.fits:
            raise FitError(self.table.status[method])
        return self.fits[method]

    def blocks(self) -> Iterator[Block]:
        yield f"{next(iter(self.fits.values())).name}, by each way to treat censoring:"
        yield self.table.loc[list(self.fits)].drop(columns="status")
        for method, reason in self.table.status.drop(list(self.fits)).items():
            yield f"No fit by {method}. {reason}"


def compare_methods(
    sample: Sample,
    model: str | Family,
    *,
    window: bool = False,
    solver: str = "newton",
    **fixed: float,
) -> MethodComparison:
    """Fit a family by ``survival``, ``ignore`` and ``drop``, and by ``tips`` if the sample allows.

    Parameters
    ----------
    sample, model, solver, **fixed
        As for `fit`.
    window
        Whether the ``window`` method joins them, if the sample allows it.

    Examples
    --------
    >>> sample = Sample([1, 2, 3, 6], censored_ends=[0, 0, 0, 1])
    >>> compare_methods(sample, "exponential").table["mean"].round(6).to_dict()
    {'tips': 3.0, 'survival': 4.0, 'ignore': 3.0, 'drop': 2.0}
    """
    estimate = kaplan_meier(sample)
    fits, failures = {}, []
    rows: dict[str, dict[str, float | str]] = {}
    for method in methods.METHODS:
        if methods.obstacle(sample, method) or (method == "window" and not window):
            continue
        try:
            result = fits[method] = fit(sample, model, method, solver=solver, **fixed)
        except FitError as error:
            failures.append(error)
            rows[method] = {"status": str(error)}
        else:
            moments = {"mean": result.mean, "mean_stderr": result.mean_stderr, "std": result.std}
            ks = distances(result, estimate).ks
            rows[method] = {**result.params, **moments, "ks": ks, "status": "ok"}
    if not fits:
        raise failures[0]
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="method"))
    return MethodComparison(table[[*table.columns.drop("status"), "status"]], fits, estimate)
