"""A family of distributions: two log functions, and all that follows from them."""

import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, SupportsIndex

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from fracjax.distributions import numerical
from fracjax.distributions.domains import DomainLike, as_domain
from fracjax.distributions.settings import own_settings
from fracjax.errors import InputError, unknown

Floats = NDArray[np.float64]
Theta = tuple[Array, ...]
Params = Mapping[str, ArrayLike] | Sequence[ArrayLike] | Array
Curve = Callable[[Theta, Array], Array]
Shape = tuple[int, ...]


class Moments(NamedTuple):
    """Rough moments of the lengths and of their logarithms, one for each start of a fit."""

    mean: Floats
    std: Floats
    log_mean: Floats
    log_std: Floats
    log_skew: Floats


class Formulas(NamedTuple):
    """A family's own functions, which take a tuple of parameters and check nothing."""

    log_density: Curve
    log_survival: Curve
    unlimited: tuple[Curve, Curve]  # The same two, as given: not cut at a threshold or ceiling.
    log_cdf: Curve
    log_excess: Curve
    quantile: Curve
    mean_and_variance: Callable[[Theta], tuple[Array, Array]]
    sample: Callable[[Theta, Array, Shape], Array] | None
    start: Callable[[Moments], Sequence[ArrayLike]] | None
    scipy: Callable[..., Any] | None


class Family:
    """A family of length distributions.

    Its methods take `params` as a dict by name, or as a sequence in the order of `parameters`.

    Parameters
    ----------
    name
        The name shown in rankings and plots.
    parameters
        Each parameter's domain, in order: ``"positive"``, ``"real"`` or ``(low, high)``.
    log_density, log_survival
        Elementwise JAX functions of ``(theta, x)``, where `theta` is the tuple of parameters.
    log_cdf, quantile, mean_and_variance, sample
        Closed forms of ``(theta, x)``, ``(theta, p)``, ``(theta)`` and ``(theta, key, shape)``.
        Those left out are computed numerically.
    log_excess
        Likewise, the logarithm of E[max(L - x, 0)], which the window method needs.
    start
        Parameters for a fit to start from, given `Moments`. By default a grid is searched.
    scipy
        A function of ``(scipy.stats, *theta)`` that returns the equal frozen distribution.
    whole_line
        Whether the family has mass below zero, as the normal has. By default its survival at
        zero tells.
    threshold, ceiling
        The parameters, if any, at which the density starts and stops. A fit sets the threshold
        to the shortest complete length unless it is given. The ceiling must be given. The two
        functions then need to be right only between them.

    Examples
    --------
    >>> rayleigh = Family(
    ...     "rayleigh",
    ...     {"scale": "positive"},
    ...     log_density=lambda theta, x: jnp.log(x / theta[0] ** 2) - (x / theta[0]) ** 2 / 2,
    ...     log_survival=lambda theta, x: -((x / theta[0]) ** 2) / 2,
    ... )
    >>> round(float(rayleigh.mean({"scale": 1.0})), 3)
    1.253
    """

    origin: str | None = None  # Where in fracjax a family is defined. A user's has none.

    def __init__(
        self,
        name: str,
        parameters: Mapping[str, DomainLike],
        log_density: Curve,
        log_survival: Curve,
        *,
        log_cdf: Curve | None = None,
        log_excess: Curve | None = None,
        quantile: Curve | None = None,
        mean_and_variance: Callable[[Theta], tuple[Array, Array]] | None = None,
        sample: Callable[[Theta, Array, Shape], Array] | None = None,
        start: Callable[[Moments], Sequence[ArrayLike]] | None = None,
        scipy: Callable[..., Any] | None = None,
        whole_line: bool | None = None,
        threshold: str | None = None,
        ceiling: str | None = None,
    ) -> None:
        if not isinstance(parameters, Mapping) or not parameters:
            raise InputError(
                f"The family {name!r} needs its parameters with their domains, "
                "such as {'shape': 'positive'}."
            )
        self.name = name
        self.parameters = {key: as_domain(domain) for key, domain in parameters.items()}
        self.whole_line, self.threshold, self.ceiling = whole_line, threshold, ceiling
        for limit in {threshold, ceiling} - {None, *self.parameters}:
            raise unknown(f"{name} parameter", limit, self.parameters)
        optional = {
            "log_cdf": log_cdf,
            "log_excess": log_excess,
            "quantile": quantile,
            "mean_and_variance": mean_and_variance,
        }
        self.given = ["log_density", "log_survival", *(k for k, x in optional.items() if x)]
        # A user's functions can change. `probes.current` fills these two, to tell when they do.
        self.probes: dict[str, Floats] = {}
        self.versions: list[Family] = []
        unlimited = log_density, log_survival
        if threshold or ceiling:
            log_density = partial(self._between_limits, log_density, -jnp.inf, -jnp.inf)
            log_survival = partial(self._between_limits, log_survival, 0.0, -jnp.inf)
        self.formulas = Formulas(
            log_density,
            log_survival,
            unlimited,
            log_cdf or partial(numerical.log_cdf, log_survival),
            log_excess or partial(numerical.log_excess, self.log_cdf, self.log_survival),
            quantile or partial(numerical.quantile, self.log_cdf, self.log_survival),
            mean_and_variance
            or partial(numerical.mean_and_variance, self.log_cdf, self.log_survival),
            sample,
            start,
            scipy,
        )

    def __repr__(self) -> str:
        return f"Family {self.name}({', '.join(self.parameters)})"

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """Pickle a built-in family by its name, so that results can cross between processes."""
        package = "fracjax.distributions"
        for name, value in vars(sys.modules[package]).items():
            if value is self:
                return pkgutil.resolve_name, (f"{package}:{name}",)
        return super().__reduce_ex__(protocol)

    def theta(self, params: Params) -> Theta:
        """Return parameters, given by name or in order, as a tuple of floating-point arrays."""
        given = params if isinstance(params, Mapping) else tuple(params)
        named = isinstance(given, Mapping)
        if len(given) != len(self.parameters) or (named and set(given) != set(self.parameters)):
            raise InputError(f"{self!r} cannot take the parameters {params!r}. Give each once.")
        values = map(given.__getitem__, self.parameters) if isinstance(given, Mapping) else given
        return tuple(_floating(value) for value in values)

    def log_density(self, params: Params, x: ArrayLike) -> Array:
        """Return the logarithm of the density at lengths `x`."""
        return self._on_support(self.formulas.log_density, params, x, -jnp.inf, -jnp.inf)

    def log_survival(self, params: Params, x: ArrayLike) -> Array:
        """Return the logarithm of the share of lengths above `x`."""
        return self._on_support(self.formulas.log_survival, params, x, 0.0, -jnp.inf)

    def log_cdf(self, params: Params, x: ArrayLike) -> Array:
        """Return the logarithm of the share of lengths up to `x`."""
        return self._on_support(self.formulas.log_cdf, params, x, -jnp.inf, 0.0)

    def pdf(self, params: Params, x: ArrayLike) -> Array:
        """Return the density at lengths `x`."""
        return jnp.exp(self.log_density(params, x))

    def sf(self, params: Params, x: ArrayLike) -> Array:
        """Return the share of lengths above `x`."""
        return jnp.exp(self.log_survival(params, x))

    def cdf(self, params: Params, x: ArrayLike) -> Array:
        """Return the share of lengths up to `x`."""
        return jnp.exp(self.log_cdf(params, x))

    def quantile(self, params: Params, p: ArrayLike) -> Array:
        """Return the length below which a share `p` of lengths lie."""
        p = _floating(p)
        with jax.numpy_dtype_promotion("standard"):
            length = self.formulas.quantile(self.theta(params), p)
        return jnp.where((p < 0) | (p > 1), jnp.nan, length)

    def mean(self, params: Params) -> Array:
        """Return the mean, which is infinite for a heavy enough tail."""
        return self.formulas.mean_and_variance(self.theta(params))[0]

    def variance(self, params: Params) -> Array:
        """Return the variance, which is infinite for a heavy enough tail."""
        return self.formulas.mean_and_variance(self.theta(params))[1]

    def std(self, params: Params) -> Array:
        """Return the standard deviation."""
        return jnp.sqrt(self.variance(params))

    def sample(self, params: Params, key: Array, shape: int | Shape = ()) -> Array:
        """Draw lengths with a ``jax.random`` key."""
        theta, shape = self.theta(params), (shape,) if isinstance(shape, int) else shape
        if self.formulas.sample is not None:
            return self.formulas.sample(theta, key, shape)
        dtype = jnp.result_type(*theta)
        p = jax.random.uniform(key, shape, dtype, minval=jnp.finfo(dtype).epsneg)
        return self.formulas.quantile(theta, p)

    def to_scipy(self, params: Params) -> Any:
        """Return the same distribution as a frozen ``scipy.stats`` one."""
        from fracjax.distributions.twin import scipy_twin  # scipy.stats is slow to import

        with own_settings():
            return scipy_twin(self, [float(value) for value in self.theta(params)])

    def _between_limits(
        self, curve: Curve, below: float, above: float, theta: Theta, x: Array
    ) -> Array:
        """Evaluate a formula from the threshold to the ceiling, and give its limits elsewhere."""
        values: dict[str | None, Any] = dict(zip(self.parameters, theta, strict=True))
        low, high = values.get(self.threshold, 0.0), values.get(self.ceiling, jnp.inf)
        inside = jnp.where(x < low, low, jnp.where(x > high, high, x))
        return jnp.where(x < low, below, jnp.where(x > high, above, curve(theta, inside)))

    def _on_support(
        self, curve: Curve, params: Params, x: ArrayLike, below: float, above: float
    ) -> Array:
        """Evaluate a formula where the family has mass, and give its limits elsewhere."""
        theta, x = self.theta(params), _floating(x)
        whole_line: Any = self.whole_line
        if whole_line is None:
            zero = jnp.zeros((), x.dtype)
            whole_line = self.formulas.log_survival(jax.lax.stop_gradient(theta), zero) < 0
        short = x <= jnp.where(whole_line, -jnp.inf, 0.0)
        long = x == jnp.inf
        # Parameters that are Python's floats may be wider than the caller's lengths.
        with jax.numpy_dtype_promotion("standard"):
            value = curve(theta, jnp.where(short | long, 1.0, x))
        return jnp.where(short, below, jnp.where(long, above, value))


def _floating(value: ArrayLike) -> Array:
    array = jnp.asarray(value)
    return array if jnp.issubdtype(array.dtype, jnp.floating) else array.astype(float)
