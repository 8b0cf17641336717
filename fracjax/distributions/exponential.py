"""The exponential family, whose `scale` is its mean."""

import jax.numpy as jnp

from fracjax.distributions.family import Family

exponential = Family(
    "exponential",
    {"scale": "positive"},
    log_density=lambda theta, x: -x * (1 / theta[0]) - jnp.log(theta[0]),
    log_survival=lambda theta, x: -x * (1 / theta[0]),
    log_excess=lambda theta, x: jnp.log(theta[0]) - x * (1 / theta[0]),
    quantile=lambda theta, p: -theta[0] * jnp.log1p(-p),
    mean_and_variance=lambda theta: (theta[0], theta[0] ** 2),
    start=lambda moments: (moments.mean,),
    scipy=lambda stats, scale: stats.expon(scale=scale),
    whole_line=False,
)
