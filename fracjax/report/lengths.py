"""The length analysis of a map or a table: every set, ranked."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fracjax.display import Block, Printable
from fracjax.distributions import FAMILIES
from fracjax.distributions.family import Family
from fracjax.errors import FitError, InputError, check_seed
from fracjax.lengths.ranking import Comparison, compare
from fracjax.lengths.tail import TAIL_MODELS, PowerLawTail, power_law_tail
from fracjax.lengths.treatments import MethodComparison, compare_methods
from fracjax.lengths.uncertainty.choice import ModelChoice
from fracjax.lengths.uncertainty.replication import Run
from fracjax.report import length_tables
from fracjax.report.length_uncertainty import BetweenSets, SetUncertainty
from fracjax.sample import Sample
from fracjax.storage import staged
from fracjax.synthetic.trust import OutcropCheck, check_outcrop, check_precision

if TYPE_CHECKING:
    from fracjax.network.network import Network


@dataclass(frozen=True, eq=False, repr=False)
class LengthAnalysis(Printable):
    """The results for each set, by name.

    Attributes
    ----------
    rankings, methods
        The ranked models, and the best of them under each way to treat censoring.
    failures
        Why a set has no ranking.
    uncertainty, between_sets
        Each ranked set's `ModelChoice` and `GoodnessOfFit`, and the comparisons of the sets. With
        no replicates, they are empty and None.
    tails, checks
        Where asked for, each set's power-law tail, and its check by simulation or why it has none.
    """

    network: "Network | None"
    samples: Mapping[str, Sample]
    rankings: Mapping[str, Comparison]
    methods: Mapping[str, MethodComparison]
    failures: Mapping[str, str]
    uncertainty: Mapping[str, SetUncertainty]
    between_sets: BetweenSets | None
    tails: Mapping[str, PowerLawTail]
    checks: Mapping[str, OutcropCheck | str]

    def blocks(self) -> Iterator[Block]:
        if self.network is not None:
            yield from self.network.blocks()
        for name in self.samples:
            yield f"\n== Set {name} =="
            yield from self.tails[name].blocks() if name in self.tails else ()
            yield from self.set_blocks(name)
            if check := self.checks.get(name):
                yield from [check] if isinstance(check, str) else check.blocks()
        if self.between_sets:
            yield from self.between_sets.blocks()

    def set_blocks(self, name: str) -> Iterator[Block]:
        """Return one set's part of the summary, which starts with its sample."""
        if name in self.failures:
            yield from self.samples[name].blocks()
            yield f"No model could be fitted. {self.failures[name]}"
        elif found := self.uncertainty.get(name):
            yield from self.rankings[name].blocks(found.columns(), list(found.details()))
            yield from filter(None, [found.note])
        else:
            yield from self.rankings[name].blocks()

    def choice(self, name: str) -> ModelChoice | None:
        """Return a set's replicates, if it has any."""
        return self.uncertainty[name].choice if name in self.uncertainty else None

    def save(
        self, folder: str | os.PathLike[str], *, figures: bool = True, inputs: Iterable[Path] = ()
    ) -> None:
        """Write the tables, figures and flagged traces. Files among `inputs` are never replaced."""
        with staged(folder, inputs) as scratch:
            self.write(scratch, figures=figures)

    def write(self, scratch: Path, *, figures: bool) -> None:
        """Write the files of `save` straight into a folder."""
        length_tables.write(self, scratch)
        if figures:
            from fracjax.report import length_figures  # Matplotlib is slow to import.

            length_figures.write(self, scratch)


def analyse_lengths(
    data: "Network | Sample | Mapping[str, Sample]",
    models: Iterable[str | Family] | None = None,
    method: str | None = None,
    *,
    replicates: int | None = None,
    seed: int = 0,
    block_size: float | None = None,
    truncation: float | None = None,
    tail: bool = False,
    precision: float | None = None,
    censor_abutting: bool = False,
    **options: Any,
) -> LengthAnalysis:
    """Rank the models for every set, as ``fracjax lengths`` does. `options` go to `compare`.

    A set that cannot be fitted does not stop the others. If none can, that is a `FitError`.

    Parameters
    ----------
    replicates, seed
        For the intervals and the tests. By default 2,000 and 999, or fewer for a set of over
        20,000 traces. Zero leaves both out.
    block_size
        For a map: resample squares of this size, and not single traces.
    truncation
        The resolution limit. Shorter lengths are left out, and fits allow for them.
    tail
        Find where each set's power law starts, and rank the models on the lengths above that.
    precision
        For a map: run `check_outcrop` on each set's best fit, for this precision of the mean.
    censor_abutting
        For a map: censor the ends that abut another trace.
    """
    check_seed(seed)
    if replicates:
        Run.of(replicates, None, len(FAMILIES))
    if isinstance(data, str | os.PathLike):
        raise InputError("Read the file first, with read_network or read_length_sets.")
    network = None if isinstance(data, Sample | Mapping) else data
    if isinstance(data, Sample | Mapping):
        samples = (
            {"all": data} if isinstance(data, Sample) else {str(k): v for k, v in data.items()}
        )
        if truncation:
            samples = {name: sample.truncated(truncation) for name, sample in samples.items()}
    else:
        samples = {
            name: data.lengths(name, truncation=truncation, censor_abutting=censor_abutting)
            for name in data.sets
        }
    if censor_abutting and network is None:
        raise InputError("Only a map shows which ends abut. Leave out censor_abutting.")
    if precision is not None:
        check_precision(precision)
        if network is None or censor_abutting:
            raise InputError("A precision needs a map, whose boundary alone censors. Leave it out.")
    tails, failures, whole = {}, {}, dict(samples)
    for name, sample in whole.items() if tail else ():
        try:
            tails[name] = power_law_tail(
                sample, method, replicates=500 * (replicates != 0), seed=seed
            )
            limit = tails[name].x_min
            samples[name] = sample.truncated(limit)
            if network is not None:
                samples[name] = network.lengths(
                    name, truncation=limit, censor_abutting=censor_abutting
                )
        except FitError as error:
            failures[name] = str(error)
    models = TAIL_MODELS if tail and models is None else models
    groups: dict[str, Any] = dict.fromkeys(samples)
    if block_size is not None:
        if network is None:
            raise InputError("Blocks need a map. For a table, give bootstrap its groups.")
        groups = {
            name: np.delete(network.cells(name, block_size), x.left_out)
            for name, x in samples.items()
        }
    models = models if models is None or isinstance(models, str | Family) else list(models)

    rankings, methods = {}, {}
    for name, sample in samples.items():
        if name in failures:
            continue
        try:
            ranking = compare(sample, models, method, **options)
        except FitError as error:
            failures[name] = str(error)
            continue
        best, rankings[name] = ranking.best, ranking
        methods[name] = compare_methods(
            sample, best.family, window=best.method == "window", solver=best.solver, **best.fixed
        )
    if not rankings:
        raise FitError(" ".join(f"Set {name}: {reason}" for name, reason in failures.items()))
    uncertainty = {
        name: SetUncertainty.of(ranking, replicates, seed, groups[name])
        for name, ranking in rankings.items()
        if replicates != 0
    }
    between = BetweenSets.of(uncertainty)
    checks = {}
    if network is not None and precision is not None:
        checks = {x: _checked(network, x, r, precision, seed) for x, r in rankings.items()}
    found = failures, uncertainty, between, tails, checks
    return LengthAnalysis(network, samples, rankings, methods, *found)


def _checked(
    network: "Network", name: str, ranking: Comparison, precision: float, seed: int
) -> OutcropCheck | str:
    try:
        return check_outcrop(network, ranking.best, name, precision=precision, seed=seed)
    except InputError as error:
        return f"No simulation. {error}"
