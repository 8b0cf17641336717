"""Fitting one family to one sample."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np

from fracjax import distributions
from fracjax.distributions.family import Family, Floats
from fracjax.distributions.probes import current
from fracjax.engine.likelihood import Model
from fracjax.engine.maximise import maximise
from fracjax.engine.observations import Observations
from fracjax.engine.optimum import Optimum
from fracjax.engine.rows import Batch
from fracjax.errors import InputError, unknown
from fracjax.lengths import diagnosis, methods, own_families
from fracjax.lengths.result import Fit
from fracjax.sample import Sample


def fit(
    sample: Sample,
    model: str | Family,
    method: str | None = None,
    *,
    solver: str = "newton",
    **fixed: float,
) -> Fit:
    """Fit a family to a sample by maximum likelihood, from several starts.

    Parameters
    ----------
    sample
        The lengths.
    model
        A built-in family's name, or a `Family`.
    method
        ``"tips"``, ``"survival"``, ``"window"``, ``"ignore"`` or ``"drop"``. The default is
        ``"tips"`` when the sample has `censored_ends`, and ``"survival"`` otherwise.
    solver
        ``"newton"``, or ``"lbfgs"`` for a family that has no second derivative.
    **fixed
        Parameters to hold at a value, such as ``x_min=1``. A power law also takes ``x_max``.

    Raises
    ------
    FitError
        If the likelihood has no maximum.

    Examples
    --------
    >>> sample = Sample([1, 2, 3, 5, 8], censored=[0, 0, 1, 0, 1])
    >>> round(fit(sample, "weibull").params["shape"], 6)
    1.188703
    """
    method = methods.resolve(sample, method)
    batch = Batch([methods.observations(sample, method)])
    return Candidate.of(model, fixed).on(sample).fit(sample, method, batch, solver)


@dataclass(frozen=True)
class Candidate:
    """A family with the values that the user fixed, checked and ready for any sample."""

    family: Family
    fixed: Mapping[str, float]

    @classmethod
    def of(cls, model: str | Family, fixed: Mapping[str, float]) -> "Candidate":
        """Look up the family and check the fixed values."""
        family = current(distributions.get(model))
        fixed = {name: value for name, value in fixed.items() if value is not None}
        if family is distributions.power_law and "x_max" in fixed:
            family = distributions.bounded_power_law
        for name, value in fixed.items():
            if name not in family.parameters:
                raise unknown(f"{family.name} parameter", name, family.parameters)
            low, high = family.parameters[name]
            if not (isinstance(value, Real) and low < float(value) < high):
                raise InputError(f"{name} must lie between {low:g} and {high:g}, not at {value!r}.")
        if family.ceiling is not None and family.ceiling not in fixed:
            raise InputError(f"The {family.name} family needs a value for {family.ceiling}.")
        candidate = cls(family, fixed)
        if not candidate.model.solved:
            raise InputError(f"No parameter of {family.name} is left to fit. Fix fewer of them.")
        return candidate

    def on(self, sample: Sample) -> "Candidate":
        """Return the candidate for a sample. A truncated one's limit stands for a threshold."""
        threshold = self.family.threshold
        if threshold is None or threshold in self.fixed or sample.limit is None:
            return self
        return Candidate(self.family, {**self.fixed, threshold: sample.limit})

    @property
    def model(self) -> Model:
        """The model as the engine takes it."""
        held = (*self.fixed, self.family.threshold)
        return Model(self.family, tuple(name for name in self.family.parameters if name in held))

    def held(self, rows: Observations) -> Floats:
        """Return the held values for a sample, having checked that it can be fitted."""
        diagnosis.check_sample(self.family, self.fixed, rows)
        values = [
            self.fixed[x] if x in self.fixed else rows.complete.length.min()
            for x in self.model.held
        ]
        return np.array(values, dtype=float)

    def result(self, sample: Sample, method: str, solver: str, optimum: Optimum) -> Fit:
        """Return the fit, having checked that it converged."""
        diagnosis.check_optimum(self.family, optimum)
        result = Fit(self.family, sample, method, self.fixed, solver, optimum)
        own_families.check_fitted(result)
        return result

    def fit(self, sample: Sample, method: str, batch: Batch, solver: str) -> Fit:
        """Fit a sample, which `batch` holds alone."""
        (optimum,) = maximise(self.model, batch, self.held(batch.samples[0])[None], solver)
        return self.result(sample, method, solver, optimum)
