"""The length analysis of a map or a table: every set, ranked."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fracjax.display import Block, Printable
from fracjax.distributions import FAMILIES
from fracjax.distributions.family import Family
from fracjax.errors import FitError, InputError, check_seed
from fracjax.lengths.ranking import Comparison, compare
from fracjax.lengths.treatments import MethodComparison, compare_methods
from fracjax.lengths.uncertainty.choice import ModelChoice
from fracjax.lengths.uncertainty.replication import Run
from fracjax.report import length_tables
from fracjax.report.length_uncertainty import BetweenSets, SetUncertainty
from fracjax.sample import Sample
from fracjax.storage import staged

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
    """

    network: "Network | None"
    samples: Mapping[str, Sample]
    rankings: Mapping[str, Comparison]
    methods: Mapping[str, MethodComparison]
    failures: Mapping[str, str]
    uncertainty: Mapping[str, SetUncertainty]
    between_sets: BetweenSets | None

    def blocks(self) -> Iterator[Block]:
        if self.network is not None:
            yield from self.network.blocks()
        for name in self.samples:
            yield f"\n== Set {name} =="
            yield from self.set_blocks(name)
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
    else:
        samples = {name: data.lengths(name, censor_abutting=censor_abutting) for name in data.sets}
    if censor_abutting and network is None:
        raise InputError("Only a map shows which ends abut. Leave out censor_abutting.")
    groups: dict[str, Any] = dict.fromkeys(samples)
    if block_size is not None:
        if network is None:
            raise InputError("Blocks need a map. For a table, give bootstrap its groups.")
        groups = {name: network.cells(name, block_size) for name in samples}
    models = models if models is None or isinstance(models, str | Family) else list(models)

    rankings, methods, failures = {}, {}, {}
    for name, sample in samples.items():
        try:
            ranking = compare(sample, models, method, **options)
        except FitError as error:
            failures[name] = str(error)
            continue
        best, rankings[name] = ranking.best, ranking
        methods[name] = compare_methods(sample, best.family, solver=best.solver, **best.fixed)
    if not rankings:
        raise FitError(" ".join(f"Set {name}: {reason}" for name, reason in failures.items()))
    uncertainty = {
        name: SetUncertainty.of(ranking, replicates, seed, groups[name])
        for name, ranking in rankings.items()
        if replicates != 0
    }
    between = BetweenSets.of(uncertainty)
    return LengthAnalysis(network, samples, rankings, methods, failures, uncertainty, between)
