"""The topology, sets and intensity of a map. docs/networks.md describes the files."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from fracjax.display import Block, Printable, counted, limits_column, number
from fracjax.errors import InputError
from fracjax.io.writers import write_csv, write_layers
from fracjax.network.domains import Domains
from fracjax.network.network import Network
from fracjax.storage import staged


@dataclass(frozen=True, eq=False, repr=False)
class NetworkAnalysis(Printable):
    """A map, with its `Network.sensitivity`, `intensity_map`, and any `circles` and `domains`."""

    network: Network
    sensitivity: pd.DataFrame
    grid: gpd.GeoDataFrame
    circles: gpd.GeoDataFrame | None
    domains: Domains | None

    def blocks(self) -> Iterator[Block]:
        network = self.network
        yield from network.blocks()
        yield "\n== Intensity, with 95 % limits =="
        table = network.intensity()
        names = ("p10", "p20", "p21", "mean_length")
        yield pd.DataFrame({name: limits_column(table, name) for name in names}, table.index)
        if self.circles is not None:
            yield _mauldon(self.circles, network.unit)
        yield "== Topology =="
        yield from network.topology.blocks()
        yield "Nodes at other tolerances:"
        counts = self.sensitivity.drop(columns="connections_per_line")
        yield counts.set_axis(counts.index.map("{:.2g}".format))
        kinds = network.flaws["kind"].value_counts()
        if len(kinds):
            listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
            yield f"Left as drawn, and marked in the layer flaws: {listed}."
        if self.domains is not None:
            yield "\n== Domains =="
            yield from self.domains.blocks()

    def save(
        self, folder: str | os.PathLike[str], *, figures: bool = True, inputs: Iterable[Path] = ()
    ) -> None:
        """Write the layers, tables and figures. Files among `inputs` are never replaced."""
        with staged(folder, inputs) as scratch:
            write_layers(self._layers(), scratch / "network.gpkg")
            for stem, table in self._tables().items():
                write_csv(table, scratch / f"{stem}.csv")
            if figures:
                from fracjax.report import network_figures  # Matplotlib is slow to import.

                network_figures.write(self, scratch)

    def _layers(self) -> dict[str, gpd.GeoDataFrame]:
        network = self.network
        traces, boundary = network.in_map_coordinates()
        layers = {
            "nodes": network.nodes.rename_axis("node"),
            "branches": network.branches,
            "flaws": network.flaws,
            "intensity": self.grid,
            "circles": self.circles,
        }
        number = "trace"
        while number in map(str.lower, traces):
            number = f"fracjax_{number}"
        lifted = {name: network.outcrop.lifted(x) for name, x in layers.items() if x is not None}
        return {"traces": traces.rename_axis(number), "boundary": boundary, **lifted}

    def _tables(self) -> dict[str, pd.DataFrame]:
        network, topology = self.network, self.network.topology
        counts = {f"{kind}_nodes": count for kind, count in topology.node_counts.items()}
        counts |= {f"{kind}_branches": count for kind, count in topology.branch_counts.items()}
        measures = ("connections_per_line", "connections_per_branch")
        counts |= {name: getattr(topology, name) for name in measures}
        indexed = {
            "sets": network.intensity().join(network.orientations().drop(columns="traces")),
            "relations": topology.relations,
            "clusters": topology.clusters,
            "sensitivity": self.sensitivity,
            "domains": self.domains and self.domains.table,
        }
        return {
            "topology": pd.DataFrame([{"tolerance": network.tolerance, **counts}]),
            "audit": network.audit,
            **{name: table.reset_index() for name, table in indexed.items() if table is not None},
        }


def analyse_network(
    network: Network,
    domains: Any = None,
    domain_column: str | None = None,
    *,
    cell: float | None = None,
    radius: float | None = None,
    circles: float | None = None,
) -> NetworkAnalysis:
    """Analyse a map, as ``fracjax network`` does.

    `domains` and `domain_column` go to `Network.domains`, and `cell` and `radius` to
    `Network.intensity_map`. `circles` is the radius for `Network.circles`.
    """
    if not isinstance(network, Network):
        raise InputError("Read the map first, with read_network.")
    if domains is None and domain_column is not None:
        raise InputError("A domain column needs a layer of domains (--domains). Give one.")
    parts = None if domains is None else network.domains(domains, domain_column)
    windows = None if circles is None else network.circles(circles)
    grid = network.intensity_map(cell=cell, radius=radius)
    return NetworkAnalysis(network, network.sensitivity(), grid, windows, parts)


def _mauldon(circles: gpd.GeoDataFrame, unit: str | None) -> str:
    density, intensity = circles["density"].mean(), circles["intensity"].mean()
    length = number(intensity / density if density else float("inf"), unit)
    return (
        f"Mauldon's estimates over {counted(len(circles), 'circle')}: density {number(density)}, "
        f"intensity {number(intensity)}, mean length {length}.\n"
    )
