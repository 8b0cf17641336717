"""The length analysis of a map or a table: every set, ranked."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fracjax.display import Block, Printable
from fracjax.distributions.family import Family
from fracjax.errors import FitError, InputError
from fracjax.lengths.ranking import Comparison, compare
from fracjax.lengths.treatments import MethodComparison, compare_methods
from fracjax.report import length_tables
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
    """

    network: "Network | None"
    samples: Mapping[str, Sample]
    rankings: Mapping[str, Comparison]
    methods: Mapping[str, MethodComparison]
    failures: Mapping[str, str]

    def blocks(self) -> Iterator[Block]:
        if self.network is not None:
            yield from self.network.blocks()
        for name, sample in self.samples.items():
            yield f"\n== Set {name} =="
            if name in self.failures:
                yield from sample.blocks()
                yield f"No model could be fitted. {self.failures[name]}"
            else:
                yield from self.rankings[name].blocks()

    def save(
        self, folder: str | os.PathLike[str], *, figures: bool = True, inputs: Iterable[Path] = ()
    ) -> None:
        """Write the tables, figures and flagged traces. Files among `inputs` are never replaced."""
        with staged(folder, inputs) as scratch:
            length_tables.write(self, scratch)
            if figures:
                from fracjax.report import length_figures  # Matplotlib is slow to import.

                length_figures.write(self, scratch)


def analyse_lengths(
    data: "Network | Sample | Mapping[str, Sample]",
    models: Iterable[str | Family] | None = None,
    method: str | None = None,
    **options: Any,
) -> LengthAnalysis:
    """Rank the models for every set, as ``fracjax lengths`` does. `options` go to `compare`.

    A set that cannot be fitted does not stop the others. If none can, that is a `FitError`.
    """
    if isinstance(data, str | os.PathLike):
        raise InputError("Read the file first, with read_network or read_length_sets.")
    network = None if isinstance(data, Sample | Mapping) else data
    if isinstance(data, Sample | Mapping):
        samples = (
            {"all": data} if isinstance(data, Sample) else {str(k): v for k, v in data.items()}
        )
    else:
        samples = {name: data.lengths(name) for name in data.sets}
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
    return LengthAnalysis(network, samples, rankings, methods, failures)
