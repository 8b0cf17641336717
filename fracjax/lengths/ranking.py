"""Ranking several families on one sample."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fracjax import distributions
from fracjax.display import Block, Printable, number
from fracjax.distributions.family import Family, Floats
from fracjax.engine.rows import Batch
from fracjax.engine.runtime import concurrently
from fracjax.errors import FitError, InputError, unknown
from fracjax.lengths import methods
from fracjax.lengths.distances import Distances, distances
from fracjax.lengths.fitting import Candidate
from fracjax.lengths.mean_check import MeanCheck, check_mean
from fracjax.lengths.product_limit import KaplanMeier, kaplan_meier
from fracjax.lengths.result import Fit
from fracjax.lengths.ties import false_win
from fracjax.lengths.window_check import check_window
from fracjax.sample import Sample

_ORDERS = ("aic", "mean_rank")
_CRITERIA = ("aic", "ks", "kg", "ad")
_DECIMALS = dict(aic=1, delta_aic=1, weight=3, wins=3, ks=4, kg=3, ad=3, p_ad=3, mean_rank=2)  # noqa: C408
FEW_COMPLETE = 30


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printable):
    """Families ranked on one sample. ``comparison["weibull"]`` is that family's `Fit`.

    Attributes
    ----------
    table
        A row for each model, best first: ``aic``, ``delta_aic``, the Akaike ``weight``, the
        distances ``ks``, ``kg`` and ``ad``, a rank by each, ``mean_rank``, and ``status``,
        which is ``"ok"`` or says why the model failed.
    fits
        The fits that converged, by name, best first.
    """

    sample: Sample
    method: str
    table: pd.DataFrame
    fits: Mapping[str, Fit]
    kaplan_meier: KaplanMeier

    @property
    def best(self) -> Fit:
        """The first fit of the ranking."""
        return next(iter(self.fits.values()))

    def __getitem__(self, model: str | Family) -> Fit:
        name = model.name if isinstance(model, Family) else model
        if name not in self.table.index:
            raise unknown("model", name, self.table.index)
        if name not in self.fits:
            raise FitError(self.table.status[name])
        return self.fits[name]

    @property
    def is_rough(self) -> bool:
        """Whether too few lengths are complete for the ranking and the errors to be trusted."""
        return bool(self.sample.weights[~self.sample.censored].sum() < FEW_COMPLETE)

    @cached_property
    def mean_check(self) -> MeanCheck | None:
        """The best model's mean beside the paper's and the model-free one, under ``tips``."""
        applies = self.method == "tips" and self.sample.truncation is None
        return check_mean(self.best) if applies else None

    def blocks(
        self, columns: pd.DataFrame | None = None, details: Sequence[Block] = ()
    ) -> Iterator[Block]:
        """Return the summary. A report adds `columns`, and its own `details` of the best fit."""
        yield from self.sample.blocks()
        ranked = pd.concat([self.table, columns], axis=1).loc[list(self.fits)]
        shown = {
            name: ranked[name].map(f"{{:.{decimals}f}}".format, na_action="ignore")
            for name, decimals in _DECIMALS.items()
            if name in ranked
        }
        yield pd.DataFrame(shown).assign(mean=[fit.mean for fit in self.fits.values()])
        for name, reason in self.table.status.drop(ranked.index).items():
            yield f"Not ranked: {name}. {reason}"
        if (sole := self.kaplan_meier.sole_length) is not None:
            length = number(sole, self.sample.unit)
            yield (
                f"The lengths show no spread: mean {length}, median {length}. No law describes "
                f"them, so do not use the {self.best.name} model's quantiles."
            )
            return
        yield f"Best: {self.best.headline()}"
        yield from details or self.best.estimate_blocks()
        if self.best.window_check is not None:
            yield from self.best.window_check.blocks()
        if self.mean_check is not None:
            yield from self.mean_check.blocks()
        elif (
            self.sample.censored_ends is None
            and self.sample.censored.any()
            and self.sample.upper is None
            and self.method == "survival"
        ):
            yield (
                "For traces or spacings cut by an outcrop's edge, this method runs high. The "
                "unbiased one needs the map, or a censored_ends column."
            )
        if self._window_is_better():
            yield (
                "With over half the traces censored, the window method is more precise and depends "
                "less on the family. Its assumption holds on this map: try method='window'."
            )
        if self.sample.strips is not None:
            yield (
                "Errors come from the strips. Where scanlines cross the same fractures, the "
                "differences in AIC overstate the evidence."
            )
        if np.isinf(self.best.mean):
            yield "This model's mean is infinite: do not use it beyond the lengths that were seen."
        if self.is_rough:
            yield f"With under {FEW_COMPLETE} complete lengths, the ranking and errors are rough."

    def _window_is_better(self) -> bool:
        sample = self.sample
        heavy = self.method == "tips" and sample.strips is None and sample.censored_fraction > 0.5
        return heavy and not methods.obstacle(sample, "window") and check_window(sample).holds


def compare(
    sample: Sample,
    models: Iterable[str | Family] | None = None,
    method: str | None = None,
    *,
    order: str = "aic",
    solver: str = "newton",
    fixed: Mapping[str, Mapping[str, float]] | None = None,
) -> Comparison:
    """Fit several families to a sample, and rank them.

    Parameters
    ----------
    sample, method, solver
        As for `fit`.
    models
        Names or families. By default the paper's six and the generalized gamma.
    order
        ``"aic"``, or ``"mean_rank"`` as in the paper.
    fixed
        Fixed parameters by model, such as ``{"power_law": {"x_max": 100}}``.

    Raises
    ------
    FitError
        If no family can be fitted. Otherwise a failed family's row says why.

    Examples
    --------
    >>> sample = Sample(np.random.default_rng(0).lognormal(size=500))
    >>> compare(sample, ["weibull", "lognormal"]).best.name
    'lognormal'
    """
    method = methods.resolve(sample, method)
    if order not in _ORDERS:
        raise unknown("order", order, _ORDERS)
    candidates = _candidates(models, fixed or {})
    batch = Batch([methods.observations(sample, method)])
    estimate = kaplan_meier(sample, method)

    def attempt(candidate: Candidate) -> tuple[Fit, Distances] | Exception:
        try:
            fit = candidate.on(sample).fit(sample, method, batch, solver)
        except (FitError, InputError) as error:
            return error
        fit.mean  # noqa: B018  The summary shows it, and it compiles faster here than then.
        return fit, distances(fit, estimate)

    # The families with most parameters take longest, so they start first.
    names = sorted(candidates, key=lambda name: -len(candidates[name].family.parameters))
    outcomes = dict(zip(names, concurrently(attempt, [candidates[n] for n in names]), strict=True))
    scored = {name: x for name in candidates if isinstance(x := outcomes[name], tuple)}
    failures = {name: x for name in candidates if isinstance(x := outcomes[name], Exception)}
    if not scored:
        raise next(iter(failures.values()))
    winner, *rivals = sorted((fit for fit, _ in scored.values()), key=lambda fit: fit.aic)
    if rivals and (reason := false_win(winner, rivals[0].aic)):
        failures[winner.name] = reason
        del scored[winner.name]
    fits = {name: fit for name, (fit, _) in scored.items()}
    table = _table(
        {name: (fit.aic, *gaps) for name, (fit, gaps) in scored.items()}, failures, order
    )
    ranked = {name: fits[name] for name in table.index[: len(fits)]}
    return Comparison(sample, method, table, ranked, estimate)


def akaike_weights(aic: Floats) -> Floats:
    """Return each model's share of the evidence. Models are on the last axis."""
    evidence = np.exp((aic.min(axis=-1, keepdims=True) - aic) / 2)
    return evidence / evidence.sum(axis=-1, keepdims=True)


def _candidates(
    models: Iterable[str | Family] | None, fixed: Mapping[str, Mapping[str, float]]
) -> dict[str, Candidate]:
    if isinstance(models, str | Family):
        models = [models]
    families: dict[str, Family] = {}
    for family in map(
        distributions.get, distributions.DEFAULT_MODELS if models is None else models
    ):
        if families.setdefault(family.name, family) is not family:
            raise InputError(f"Two families are named {family.name!r}. Rename one of them.")
    if not families:
        raise InputError("The list of models is empty. Name at least one, or leave it out.")
    for name in fixed.keys() - families.keys():
        raise unknown("model for fixed values,", name, families)
    return {name: Candidate.of(family, fixed.get(name, {})) for name, family in families.items()}


def _table(
    fits: Mapping[str, tuple[float, ...]], failures: Mapping[str, Exception], order: str
) -> pd.DataFrame:
    """Return the ranking, from each fit's value of each of `_CRITERIA`."""
    scores = np.array(list(fits.values()))
    ranks = _ranks(scores)
    aic, mean_rank = scores[:, 0], ranks.mean(axis=1)
    values = np.column_stack(
        [aic, aic - aic.min(), akaike_weights(aic), scores[:, 1:], ranks, mean_rank]
    )
    best_first = np.lexsort((aic, mean_rank if order == "mean_rank" else aic))
    values = np.vstack([values[best_first], np.full((len(failures), values.shape[1]), np.nan)])
    columns = ["aic", "delta_aic", "weight", *_CRITERIA[1:]]
    columns += [*(f"{name}_rank" for name in _CRITERIA), "mean_rank"]
    names = [*(list(fits)[i] for i in best_first), *failures]
    status = ["ok"] * len(fits) + [str(error) for error in failures.values()]
    cells = dict(zip(columns, values.T, strict=True), status=status)
    return pd.DataFrame(cells, pd.Index(names, name="model"), copy=False)


def _ranks(scores: Floats) -> Floats:
    """Rank each column from 1, lowest first. Ties share the better rank."""
    return 1.0 + (scores[None] < scores[:, None]).sum(axis=1)
