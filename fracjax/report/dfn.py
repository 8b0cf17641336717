"""From a map, a cloud or both to the files of DFN generators. docs/dfn.md describes them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fracjax.dfn.deterministic import fractures
from fracjax.dfn.fractures import Fractures
from fracjax.dfn.loop import LoopCheck
from fracjax.dfn.model import DfnModel, dfn_model
from fracjax.dfn.radii import ASSUMPTION
from fracjax.display import Block, Printable
from fracjax.errors import InputError
from fracjax.io.points.cloud import Cloud
from fracjax.io.writers import write_csv, write_json
from fracjax.network.network import Network
from fracjax.planes.sets.finding import OrientationSets, find_sets
from fracjax.report import dfn_files
from fracjax.report.dfnworks import stochastic_driver
from fracjax.report.facets import FacetAnalysis, analyse_facets
from fracjax.report.planes import analyse_planes
from fracjax.storage import Format, staged

FORMAT = Format("fracjax dfn model", 1)


@dataclass(frozen=True, eq=False, repr=False)
class DfnAnalysis(Printable):
    """What a cloud gives, and what a map gives. Either part may be None.

    Attributes
    ----------
    facets, sets, measured
        A raw cloud's analysis; the orientation sets of its facets or patches; those as fractures.
    model, check, realisation
        The map's stochastic model, its check on the loop, and one network drawn from it.
    """

    facets: FacetAnalysis | None
    sets: OrientationSets | None
    measured: Fractures | None
    model: DfnModel | None
    check: LoopCheck | None
    realisation: Fractures | None
    side: float | None
    shape: str
    seed: int

    def blocks(self) -> Iterator[Block]:
        if found := self.facets or self.sets:
            yield from found.blocks()
        if self.measured is not None:
            yield f"The deterministic network: {self.measured}"
        if self.model is not None and self.check is not None:
            yield from self.model.blocks()
            yield "\n== The check on the loop =="
            yield from self.check.blocks()
            low, high = self.model.box(self.side)[:, 0]
            yield f"One realisation, about a cube of side {high - low:.4g}: {self.realisation}"

    def save(
        self, folder: str | os.PathLike[str], *, figures: bool = True, inputs: Iterable[Path] = ()
    ) -> None:
        """Write the exports, tables and figures. Files among `inputs` are never replaced."""
        with staged(folder, inputs) as scratch:
            if self.facets is not None:
                self.facets.write(scratch, point_format=None, shape=self.shape, figures=figures)
            elif self.measured is not None and self.sets is not None:
                dfn_files.write(self.measured, scratch, "fractures")
                write_csv(self.sets.table.reset_index(), scratch / "orientation_sets.csv")
            if self.model is not None and self.check is not None and self.realisation is not None:
                self._write_model(self.model, self.check, scratch)
                dfn_files.write(self.realisation, scratch, "realisation")
                if figures:
                    from fracjax import plot  # Matplotlib is slow to import.
                    from fracjax.report.pages import blank, save

                    save(plot.loop_check(self.check, figure=blank()), scratch, "loop_check")

    def _write_model(self, model: DfnModel, check: LoopCheck, folder: Path) -> None:
        write_csv(model.table.reset_index(), folder / "model.csv")
        write_csv(check.table.reset_index(), folder / "loop_check.csv")
        write_csv(model.network.audit, folder / "audit.csv")
        sets = {
            name: {
                **row.dropna(),
                "sensitivity": model[name].radii.sensitivity.reset_index().to_dict("records"),
            }
            for name, row in model.table.iterrows()
        }
        about = {
            "unit": model.network.unit,
            "assumption": ASSUMPTION,
            "box": model.box(self.side).tolist(),
        }
        write_json(FORMAT.header | about | {"sets": sets}, folder / "model.json")
        driver = stochastic_driver(model, self.side, self.seed)
        (folder / "model_dfnworks.py").write_text(driver, "utf-8")


def analyse_dfn(
    network: Network | None = None,
    cloud: Cloud | None = None,
    *,
    dips: Any = None,
    patch_column: str | None = None,
    shape: str = "polygon",
    side: float | None = None,
    seed: int = 0,
    **options: Any,
) -> DfnAnalysis:
    """Do what ``fracjax dfn`` does. `dips` and `options` go to `dfn_model`.

    A cloud of lines or labelled patches gives those as fractures, and any other its facets. Its
    sets orient the map's, unless `dips` do. `side` is that of the cube that holds a drawn network.
    """
    if network is None and cloud is None:
        raise InputError("Give a trace map with its boundary, a cloud (--cloud), or both.")
    facets = sets = measured = model = check = drawn = None
    if cloud is not None:
        if not isinstance(cloud, Cloud):
            raise InputError("Read the file first, with read_cloud.")
        if cloud.offsets is None and cloud.labels(patch_column) is None:
            facets = analyse_facets(cloud, seed=seed)
            planes, sets = facets.facets, facets.sets
        else:
            planes = analyse_planes(cloud, patch_column).planes  # type: ignore[assignment]
            sets = find_sets(planes, seed=seed)
        measured = replace(fractures(planes, sets, shape=shape), unit=cloud.unit)
    if network is not None:
        model = dfn_model(network, sets if dips is None else dips, seed=seed, **options)
        drawn, check = model.draw(side, seed=seed), model.check(seed=seed)
    return DfnAnalysis(facets, sets, measured, model, check, drawn, side, shape, seed)
