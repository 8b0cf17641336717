"""A win that rounding gave away.

Rounded lengths tie at the shortest one. A free threshold then puts the density's peak on that
tie, and gains likelihood that no other family can.
"""

from fracjax.display import counted
from fracjax.errors import FitError
from fracjax.lengths import methods
from fracjax.lengths.fitting import fit
from fracjax.lengths.result import Fit


def false_win(winner: Fit, rival_aic: float) -> FitError | None:
    """Return why the winner must not be ranked, if it loses once the tie is allowed its width."""
    threshold = winner.free_threshold
    if threshold is None:
        return None
    length, weight, _ = methods.observations(winner.sample, winner.method).complete
    shortest = winner.params[threshold]
    tied = length <= shortest * (1 + 1e-9)
    if weight[tied].sum() < 2 or tied.all():
        return None
    step = min(length[~tied].min() - shortest, shortest)
    fixed = {**winner.fixed, threshold: shortest - step / 2}
    lowered = fit(winner.sample, winner.family, winner.method, solver=winner.solver, **fixed)
    if lowered.aic + 2 <= rival_aic:  # The threshold still counts as a parameter.
        return None
    return FitError(
        f"It wins only because {counted(weight[tied].sum(), 'length')} tie at the shortest, "
        f"{shortest:g}, as rounded ones do: with {threshold} half a step lower it loses. "
        f"Give unrounded lengths, or fix {threshold}."
    )
