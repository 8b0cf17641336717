"""The facets and orientation sets of a cloud. docs/facets.md describes the files."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fracjax.dfn.deterministic import fractures
from fracjax.dfn.fractures import Fractures
from fracjax.display import Block, Printable, counted, number
from fracjax.errors import InputError
from fracjax.io.points.cloud import Cloud
from fracjax.io.points.files import output_format, write_cloud
from fracjax.io.writers import write_csv
from fracjax.planes.facets.finding import Facets, find_facets
from fracjax.planes.sets.finding import OrientationSets, find_sets
from fracjax.report import dfn_files
from fracjax.sample import Sample
from fracjax.storage import staged


@dataclass(frozen=True, eq=False, repr=False)
class FacetAnalysis(Printable):
    """A cloud, its `facets` and their orientation `sets`."""

    cloud: Cloud
    facets: Facets
    sets: OrientationSets

    @cached_property
    def spacings(self) -> dict[int, Sample]:
        """The true spacings of each set that has any."""
        found = {}
        for name in self.sets.table.index:
            with suppress(InputError):
                found[name] = self.sets.spacing(name)
        return found

    def fractures(self, shape: str = "polygon") -> Fractures:
        """Return the accepted facets as a deterministic network."""
        return replace(fractures(self.facets, self.sets, shape=shape), unit=self.cloud.unit)

    def blocks(self) -> Iterator[Block]:
        yield f"{self.cloud.source}: {next(iter(self.facets.blocks()))}"
        if not len(self.facets):
            yield "If the faces are rough or small, give a larger noise or fewer min_points."
            return
        yield f"Accepted: {self.facets.accepted.sum():,} ({self.facets.thresholds.describe()})."
        yield from self.sets.blocks()
        for name, sample in self.spacings.items():
            median = number(float(np.median(sample.length)), self.cloud.unit)
            yield f"Set {name}: median true spacing {median}, from {counted(len(sample), 'pair')}."

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        point_format: str | None = None,
        shape: str = "polygon",
        figures: bool = True,
        inputs: Iterable[Path] = (),
    ) -> None:
        """Write the labelled cloud, the tables, the facets as fractures, and the figures."""
        with staged(folder, inputs) as scratch:
            self.write(scratch, point_format=point_format, shape=shape, figures=figures)

    def write(self, folder: Path, *, point_format: str | None, shape: str, figures: bool) -> None:
        """Write the files of `save` straight into a folder."""
        kind, facets, labels = (
            output_format(self.cloud, point_format),
            self.facets,
            self.facets.labels,
        )
        if facets.accepted.any():
            dfn_files.write(self.fractures(shape), folder, "fractures")
        table = facets.to_frame().rename_axis("facet")
        table.insert(0, "set", self.sets.labels)
        write_csv(table.reset_index(), folder / "facets.csv")
        write_csv(self.sets.table.reset_index(), folder / "orientation_sets.csv")
        spacings = [(name, x) for name, sample in self.spacings.items() for x in sample.length]
        write_csv(pd.DataFrame(spacings, columns=["set", "spacing"]), folder / "facet_spacing.csv")
        fields = {"facet": labels, "set": np.append(self.sets.labels, 0).astype(np.uint8)[labels]}
        for name in ("dip_direction", "dip"):
            fields[name] = np.append(table[name], np.nan).astype(np.float32)[labels]
        write_cloud(self.cloud, pd.DataFrame(fields, copy=False), folder / f"points.{kind}")
        if figures:
            self._draw(folder)

    def _draw(self, folder: Path) -> None:
        from fracjax import plot  # Matplotlib is slow to import.
        from fracjax.report.pages import page, save

        figure = page(
            (7.5, 7.5),
            "Poles of the facets: equal area, lower hemisphere",
            left=0,
            right=0.88,
            top=0.95,
        )
        plot.orientation_sets(self.sets, ax=figure.add_subplot())
        save(figure, folder, "stereonet")
        for stem, sets in (("cloud_by_set", self.sets), ("cloud_by_facet", None)):
            figure = page((11, 8), "", left=0.07, right=0.98, top=0.93, bottom=0.07)
            plot.cloud(self.facets, sets, ax=figure.add_subplot())
            save(figure, folder, stem)


def analyse_facets(
    cloud: Cloud,
    *,
    sets: int | None = None,
    outcrop: tuple[float, float] | None = None,
    seed: int = 0,
    **options: Any,
) -> FacetAnalysis:
    """Find a `Cloud`'s facets and their sets, as ``fracjax facets`` does.

    `sets` (their number), `outcrop` and `seed` go to `find_sets`, and the rest to `find_facets`.
    """
    if not isinstance(cloud, Cloud):
        raise InputError("Read the file first, with read_cloud.")
    facets = find_facets(cloud.xyz, **options)
    return FacetAnalysis(cloud, facets, find_sets(facets, sets, outcrop=outcrop, seed=seed))
