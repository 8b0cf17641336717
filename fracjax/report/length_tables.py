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
from fracjax.lengths.uncertainty.choice import ModelChoice
from fracjax.lengths.uncertainty.study import Study
from fracjax.report.length_uncertainty import BetweenSets, SetUncertainty

if TYPE_CHECKING:
    from fracjax.report.lengths import LengthAnalysis

FORMAT_VERSION = 1


def write(analysis: "LengthAnalysis", folder: Path) -> None:
    """Write every table of the analysis into a folder."""
    rankings, network = analysis.rankings, analysis.network
    choices = {name: choice for name in rankings if (choice := analysis.choice(name))}
    tables = {
        "samples": {
            name: sample.summary().to_frame().T for name, sample in analysis.samples.items()
        },
        "ranking": {name: _ranking_table(analysis, name).reset_index() for name in rankings},
        "parameters": {name: _estimates(r, choices.get(name)) for name, r in rankings.items()},
        "intervals": {name: _intervals(choice) for name, choice in choices.items()},
        "kaplan_meier": {name: r.kaplan_meier.to_frame() for name, r in rankings.items()},
        "tail_scan": {name: tail.table for name, tail in analysis.tails.items()},
        "trust": {
            name: check.table.reset_index().assign(area_needed=check.area_needed)
            for name, check in analysis.checks.items()
            if not isinstance(check, str)
        },
        "methods": {
            name: methods.table.reset_index().assign(model=rankings[name].best.name)
            for name, methods in analysis.methods.items()
        },
    }
    for stem, by_set in tables.items():
        if by_set:
            write_csv(_stacked(by_set), folder / f"{stem}.csv")
    if choices:
        Study(choices).save(folder / "replicates.npz")
    if analysis.between_sets:
        write_csv(analysis.between_sets.means.table, folder / "between_sets.csv")
    write_json(_document(analysis), folder / "results.json")
    if network is not None:
        traces, boundary = network.in_map_coordinates()
        write_layers({"traces": traces, "boundary": boundary}, folder / "flagged_traces.gpkg")
        write_csv(network.audit, folder / "audit.csv")


def _stacked(by_set: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(by_set, names=["set"]).reset_index(level="set")


def _ranking_table(analysis: "LengthAnalysis", name: str) -> pd.DataFrame:
    table, found = analysis.rankings[name].table, analysis.uncertainty.get(name)
    if found is None:
        return table
    return table.drop(columns="status").join(found.columns()).assign(status=table.status)


def _estimates(ranking: Comparison, choice: ModelChoice | None) -> pd.DataFrame:
    tables = []
    for model, fit in ranking.fits.items():
        values = {**fit.params, "mean": fit.mean}
        errors = {**fit.stderr, "mean": fit.mean_stderr}
        table = pd.DataFrame({"estimate": values, "stderr": errors})
        if choice:
            table = table.join(choice[model].intervals(values)[["low", "high"]])
        tables.append(table)
    keys = [(model, ranking.method) for model in ranking.fits]
    return pd.concat(tables, keys=keys, names=["model", "method", "parameter"]).reset_index()


def _intervals(choice: ModelChoice) -> pd.DataFrame:
    tables = [choice.best.table, choice.averages]
    keys = [choice.best.fit.name, "model_average"]
    return pd.concat(tables, keys=keys, names=["model"]).reset_index()


def _document(analysis: "LengthAnalysis") -> dict[str, Any]:
    sets: dict[str, dict[str, Any]] = {
        name: {"unit": sample.unit, "sample": sample.summary().to_dict(), "notes": sample.notes}
        for name, sample in analysis.samples.items()
    }
    for name, reason in analysis.failures.items():
        sets[name]["failure"] = reason
    for name, ranking in analysis.rankings.items():
        sets[name] |= _ranking(ranking, _ranking_table(analysis, name))
        sets[name]["uncertainty"] = _uncertainty(analysis.uncertainty.get(name))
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
        "between_sets": _between(analysis.between_sets),
    }


def _uncertainty(found: SetUncertainty | None) -> dict[str, Any] | None:
    if found is None:
        return None
    record: dict[str, Any] = {"note": found.note}
    if choice := found.choice:
        record |= {
            "replicates": choice.best.n,
            "seed": choice.best.scheme.seed,
            "scheme": choice.best.scheme.describe(),
            "intervals": choice.best.table.to_dict("index"),
            "model_average": choice.averages.to_dict("index"),
        }
    if found.tests:
        record |= {"test_replicates": found.tests.n, "rejected": found.tests.rejected}
    return record


def _between(sets: BetweenSets | None) -> dict[str, Any] | None:
    if sets is None:
        return None
    law = sets.law and {
        "model": sets.law.family.name,
        "sets": list(sets.law.bootstraps),
        "p_value": sets.law.shared_law[0],
    }
    return {"means": sets.means.table.to_dict("records"), "shared_law": law}


def _ranking(ranking: Comparison, table: pd.DataFrame) -> dict[str, Any]:
    models = table.to_dict("index")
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
