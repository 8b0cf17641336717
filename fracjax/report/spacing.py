"""The spacing of every set of a map or a tape. docs/spacing.md describes the files."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from fracjax.display import Block, Printable
from fracjax.errors import FitError, InputError
from fracjax.io.writers import write_csv, write_layers
from fracjax.network.network import Network
from fracjax.network.sets import UNASSIGNED
from fracjax.network.spacings import Spacings
from fracjax.report.lengths import LengthAnalysis, analyse_lengths
from fracjax.storage import staged


@dataclass(frozen=True, eq=False, repr=False)
class SpacingAnalysis(Printable):
    """Each set's `Spacings`, or the reason why it has none, and the models that were fitted."""

    network: Network | None
    spacings: Mapping[str, Spacings]
    failures: Mapping[str, str]
    fits: LengthAnalysis | None

    @property
    def table(self) -> pd.DataFrame:
        """A row for each set: the counts, the mean spacing and P10 with limits, the arrangement."""
        rows = {name: found.summary() for name, found in self.spacings.items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("set")

    def blocks(self) -> Iterator[Block]:
        if self.network is not None:
            yield from self.network.blocks()
        for name, found in self.spacings.items():
            yield f"\n== Set {name} =="
            yield from found.blocks()
            if self.fits is not None:
                fitted = list(self.fits.set_blocks(name))
                yield from fitted[1 + len(found.notes) :]  # The sample has been described.
        for name, reason in self.failures.items():
            yield f"\n== Set {name} ==\nNo spacing. {reason}"

    def save(
        self, folder: str | os.PathLike[str], *, figures: bool = True, inputs: Iterable[Path] = ()
    ) -> None:
        """Write the tables, the scanlines and the figures. `inputs` are never replaced."""
        pieces = _stacked({name: found.pieces for name, found in self.spacings.items()})
        runs = _stacked({name: x.arrangement.reset_index() for name, x in self.spacings.items()})
        with staged(folder, inputs) as scratch:
            write_csv(self.table.reset_index(), scratch / "spacing.csv")
            write_csv(
                pd.DataFrame(pieces).drop(columns="geometry", errors="ignore"),
                scratch / "pieces.csv",
            )
            write_csv(runs, scratch / "arrangement.csv")
            if self.fits is not None:
                self.fits.write(scratch, figures=figures)
            if self.network is not None:
                layers = {"spacings": self.network.outcrop.lifted(pieces)}
                write_layers(layers, scratch / "scanlines.gpkg")
                write_csv(self.network.audit, scratch / "audit.csv")
                if figures:
                    self._draw(self.network, scratch)

    def _draw(self, network: Network, folder: Path) -> None:
        from fracjax import plot  # Matplotlib is slow to import.
        from fracjax.report.pages import file_stems, map_page, save

        for name, stem in file_stems(self.spacings).items():
            ax = (figure := map_page()).add_subplot()
            plot.scanline_map(network, name, spacings=self.spacings[name], ax=ax)
            save(figure, folder, f"{stem}_scanlines")


def analyse_spacing(
    data: Network | Spacings | Mapping[str, Spacings],
    *,
    only: str | int | None = None,
    step: float | None = None,
    azimuth: float | None = None,
    scanlines: Any = None,
    fit: bool = True,
    **options: Any,
) -> SpacingAnalysis:
    """Measure every set of a map, or `only` one, as ``fracjax spacing`` does. Or take tapes.

    `step`, `azimuth` and `scanlines` go to `Network.scanlines`. Unless `fit` is False, the
    spacings and the `options` go to `analyse_lengths`. A set that fails stops no other.
    """
    failures: dict[str, str] = {}
    if isinstance(data, Network):
        spacings = {}
        names = [name for name in data.sets if name != UNASSIGNED] or data.sets
        for name in names if only is None else [str(only)]:
            try:
                spacings[name] = data.scanlines(name, step, azimuth=azimuth, scanlines=scanlines)
            except InputError as error:
                failures[name] = str(error)
        if not spacings:
            raise InputError(" ".join(dict.fromkeys(failures.values())))
    elif not isinstance(data, Spacings | Mapping):
        raise InputError("Read the file first, with read_network or read_tapes.")
    elif any(value is not None for value in (only, step, azimuth, scanlines)):
        raise InputError("only, step, azimuth and scanlines are for a map. Leave them out.")
    else:
        spacings = {"all": data} if isinstance(data, Spacings) else dict(data)
    fits = None
    if fit:
        try:
            fits = analyse_lengths({name: x.sample for name, x in spacings.items()}, **options)
        except FitError as error:  # The mean and the arrangement need no model.
            reason = (f"No model could be fitted. {error}",)
            spacings = {name: replace(x, notes=x.notes + reason) for name, x in spacings.items()}
    return SpacingAnalysis(data if isinstance(data, Network) else None, spacings, failures, fits)


def _stacked(by_set: Mapping[str, Any]) -> Any:
    return pd.concat(by_set, names=["set"]).reset_index(level="set").reset_index(drop=True)
