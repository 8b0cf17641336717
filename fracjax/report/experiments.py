"""Censoring experiments: a grid of simulations, run here or on a cluster, and resumed."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from fracjax.display import Block, Printable, counted
from fracjax.errors import InputError
from fracjax.io.names import GIS_SUFFIXES
from fracjax.progress import progress_bar
from fracjax.report.experiment_files import Folder, Rows
from fracjax.report.experiment_results import ExperimentResults
from fracjax.sample import Sample
from fracjax.synthetic import grid
from fracjax.synthetic.cells import Cell

if TYPE_CHECKING:
    from fracjax.network.network import Network


class Experiment(Printable):
    """A grid of simulations. Each setting is a value or a list: docs/experiments.md has them all.

    Examples
    --------
    >>> law = {"family": "exponential", "scale": 2}
    >>> len(Experiment(laws=law, censored=[0.2, 0.5], traces=[50, 500]).cells)
    4
    """

    def __init__(self, **settings: Any) -> None:
        if "window" in settings:
            settings["window"] = _with_boundaries(settings["window"], Path())
        self._cells = grid.cells(settings)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Experiment":
        """Read the settings from a TOML file, beside which its boundaries' files are looked for."""
        path = Path(path).expanduser()
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check its name and folder.")
        try:
            settings = tomllib.loads(path.read_text("utf-8-sig"))
            if "window" in settings:
                settings["window"] = _with_boundaries(settings["window"], path.parent)
            return cls(**settings)
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path.name} is not TOML in UTF-8 ({error}). Correct it.") from None
        except InputError as error:
            raise InputError(f"In {path.name}: {error}") from None

    @classmethod
    def study(cls) -> "Experiment":
        """Return the study of bias against censoring that the manual shows."""
        return cls(**tomllib.loads((files("fracjax.synthetic") / "bias_study.toml").read_text()))

    @property
    def cells(self) -> pd.DataFrame:
        """A row for each cell: its settings, with the ``size`` that its censored share needs."""
        rows = [{**cell.labels, "size": cell.survey.size} for cell in self._cells]
        return pd.DataFrame(rows).rename_axis("cell")

    def run(
        self, folder: str | os.PathLike[str] | None = None, *, scheduler: Any = None
    ) -> ExperimentResults:
        """Simulate and fit every cell.

        Parameters
        ----------
        folder
            Each cell is saved there as it ends, and those found there are not run again.
        scheduler
            A Dask cluster, its client or its scheduler's address, whose workers then run the cells.
        """
        store = None if folder is None else Folder(Path(folder).expanduser())
        done = {} if store is None else store.open(self._cells)
        waiting = {i: cell for i, cell in enumerate(self._cells) if i not in done}
        with progress_bar("Outcrops", sum(x.replicates for x in waiting.values())) as advance:
            here = ((i, cell.run(advance)) for i, cell in waiting.items())
            for i, rows in here if scheduler is None else _on_cluster(waiting, scheduler, advance):
                done[i] = rows
                if store is not None:
                    store.add(i, rows)
        return ExperimentResults.of(done, len(self._cells))

    def sample(self, cell: int, replicate: int = 0) -> Sample:
        """Return the lengths of one realisation."""
        found = self._cell(cell, replicate).trials().sample(replicate)
        if found is None:
            raise InputError(f"Replicate {replicate} of cell {cell} has no trace. Take another.")
        return found

    def network(self, cell: int, replicate: int = 0) -> "Network":
        """Return one realisation as a map."""
        from fracjax.report.simulation import as_network  # The rest needs no shapely.
        from fracjax.synthetic.outcrops import meeting, polygon_of

        chosen = self._cell(cell, replicate)
        if (shape := chosen.survey.shape) is None:
            raise InputError(f"The window {chosen.labels['window']!r} has no map. Use sample.")
        lines = meeting(chosen.trials(), replicate, polygon := polygon_of(shape))
        return as_network({"all": lines}, polygon, chosen.survey.limit)

    def blocks(self) -> Iterator[Block]:
        first = self._cells[0]
        yield f"{counted(len(self._cells), 'cell')} of {counted(first.replicates, 'replicate')}."
        yield self.cells.dropna(axis=1, how="all").head(20)

    def _cell(self, cell: int, replicate: int) -> Cell:
        if cell not in range(len(self._cells)) or replicate not in range(self._cells[0].replicates):
            raise InputError(
                f"Cells run from 0 to {len(self._cells) - 1} and replicates to "
                f"{self._cells[0].replicates - 1}, not to {cell!r} and {replicate!r}."
            )
        return self._cells[cell]


def _with_boundaries(windows: Any, folder: Path) -> Any:
    """Return the windows by name, with each file read as its polygon."""
    named = grid.named_windows(windows)
    for name, window in named.items():
        if isinstance(window, str | os.PathLike) and any(
            x in str(window).lower() for x in GIS_SUFFIXES
        ):
            from fracjax.io.maps import read_boundary

            named[name] = read_boundary(folder / Path(window).expanduser())[0]
    return named


def _on_cluster(cells: dict[int, Cell], scheduler: Any, advance: Any) -> Iterator[tuple[int, Rows]]:
    """Yield the cells' rows as they end. Dask gives a lost worker's cells to the others."""
    try:
        import distributed
    except ImportError:
        raise InputError("A scheduler needs Dask. Install fracjax with its dask extra.") from None
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(client, distributed.Client):
            client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
        futures = {client.submit(Cell.run, cell, pure=False): i for i, cell in cells.items()}
        stack.callback(client.cancel, list(futures))
        for future in distributed.as_completed(futures, loop=client.loop):
            advance(cells[futures[future]].replicates)
            yield futures[future], future.result()
