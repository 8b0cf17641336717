"""The tables, JSON and GeoPackage of a length analysis. docs/commands.md describes them."""

from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from fracjax.io.writers import write_csv, write_json, write_layers
from fracjax.lengths.ranking import Comparison
from fracjax.lengths.result import Fit

if TYPE_CHECKING:
    from fracjax.report.lengths import LengthAnalysis

FORMAT_VERSION = 1


def write(analysis: "LengthAnalysis", folder: Path) -> None:
    """Write every table of the analysis into a folder."""
    rankings, network = analysis.rankings, analysis.network
    tables = {
        "samples": {
            name: sample.summary().to_frame().T for name, sample in analysis.samples.items()
        },
        "ranking": {name: ranking.table.reset_index() for name, ranking in rankings.items()},
        "parameters": {name: _estimates(ranking) for name, ranking in rankings.items()},
        "kaplan_meier": {name: r.kaplan_meier.to_frame() for name, r in rankings.items()},
        "methods": {
            name: methods.table.reset_index().assign(model=rankings[name].best.name)
            for name, methods in analysis.methods.items()
        },
    }
    for stem, by_set in tables.items():
        write_csv(_stacked(by_set), folder / f"{stem}.csv")
    write_json(_document(analysis), folder / "results.json")
    if network is not None:
        traces, boundary = network.in_map_coordinates()
        write_layers({"traces": traces, "boundary": boundary}, folder / "flagged_traces.gpkg")
        write_csv(network.audit, folder / "audit.csv")


def _stacked(by_set: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(by_set, names=["set"]).reset_index(level="set")


def _estimates(ranking: Comparison) -> pd.DataFrame:
    rows = []
    for model, fit in ranking.fits.items():
        values = {**fit.params, "mean": fit.mean}
        errors = {**fit.stderr, "mean": fit.mean_stderr}
        rows += [(model, fit.method, name, values[name], errors[name]) for name in values]
    return pd.DataFrame(rows, columns=["model", "method", "parameter", "estimate", "stderr"])


def _document(analysis: "LengthAnalysis") -> dict[str, Any]:
    sets: dict[str, dict[str, Any]] = {
        name: {"unit": sample.unit, "sample": sample.summary().to_dict(), "notes": sample.notes}
        for name, sample in analysis.samples.items()
    }
    for name, reason in analysis.failures.items():
        sets[name]["failure"] = reason
    for name, ranking in analysis.rankings.items():
        sets[name] |= _ranking(ranking)
        sets[name]["methods"] = analysis.methods[name].table.to_dict("index")
    network = analysis.network
    return {
        "format": "fracjax lengths",
        "format_version": FORMAT_VERSION,
        "fracjax": version("fracjax"),
        "map": network
        and {
            "crs": network.crs and network.crs.to_string(),
            "tolerance": network.tolerance,
            "area": network.boundary.area,
        },
        "sets": sets,
    }


def _ranking(ranking: Comparison) -> dict[str, Any]:
    models = ranking.table.to_dict("index")
    for name, fit in ranking.fits.items():
        models[name] |= _fit(fit)
    check = ranking.mean_check
    return {
        "method": ranking.method,
        "best": ranking.best.name,
        "mean_check": check and {**asdict(check), "differs": check.differs},
        "models": models,
    }


def _fit(fit: Fit) -> dict[str, Any]:
    numbers = {name: getattr(fit, name) for name in ("loglik", "mean", "mean_stderr", "std")}
    covariance = fit.covariance.to_numpy().tolist()
    return {"params": fit.params, "stderr": fit.stderr, "covariance": covariance, **numbers}
