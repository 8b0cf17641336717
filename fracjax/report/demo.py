"""The demonstration: a synthetic outcrop, analysed from its files and set beside its truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fracjax.display import Block, Heading, Printable
from fracjax.distributions import host
from fracjax.io.maps import read_network
from fracjax.io.writers import write_layers
from fracjax.report.lengths import LengthAnalysis, analyse_lengths
from fracjax.storage import staged
from fracjax.synthetic.demo import FAMILY, PARAMS, demo_outcrop

_SET = "demo"


@dataclass(frozen=True, eq=False, repr=False)
class Demo(Printable):
    """An analysis whose right answer is known."""

    analysis: LengthAnalysis

    def blocks(self) -> Iterator[Block]:
        yield from self.analysis.blocks()
        ranking = self.analysis.rankings[_SET]
        place = ranking.table.index.get_loc(FAMILY.name) + 1
        yield Heading("The truth")
        yield f"The true law is {FAMILY.name}, which ranks {place} of {len(ranking.table)}."
        mean = host.moments(FAMILY, list(PARAMS.values()))[0]
        choice, truth = (
            self.analysis.choice(_SET),
            pd.Series({**PARAMS, "mean": mean}, name="truth"),
        )
        assert choice is not None
        found = choice[FAMILY].intervals(truth.index)
        yield pd.concat([truth, found[["estimate", "low", "high"]]], axis=1)
        yield "low and high are the limits of the 95 % interval."


def run_demo(folder: Path, seed: int) -> Demo:
    """Write an outcrop into a folder, then read and analyse it as a user's would be."""
    traces, boundary = demo_outcrop(seed)
    with staged(folder) as scratch:
        write_layers({"traces": traces}, scratch / "demo_traces.gpkg")
        write_layers({"boundary": boundary}, scratch / "demo_boundary.gpkg")
    network = read_network({_SET: folder / "demo_traces.gpkg"}, folder / "demo_boundary.gpkg")
    return Demo(analyse_lengths(network))
