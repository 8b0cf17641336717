"""A length analysis as ``results.json``. docs/commands.md has the format."""

from dataclasses import asdict
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import pandas as pd

from fracjax.lengths.ranking import Comparison
from fracjax.lengths.result import Fit
from fracjax.report.length_tables import ranking_table
from fracjax.report.length_uncertainty import BetweenSets, SetUncertainty
from fracjax.storage import Format

if TYPE_CHECKING:
    from fracjax.report.lengths import LengthAnalysis

FORMAT = Format("fracjax lengths", 1)


def document(analysis: "LengthAnalysis") -> dict[str, Any]:
    """Return the tables' main contents, and the covariances."""
    sets: dict[str, dict[str, Any]] = {
        name: {"unit": sample.unit, "sample": sample.summary().to_dict(), "notes": sample.notes}
        for name, sample in analysis.samples.items()
    }
    for name, reason in analysis.failures.items():
        sets[name]["failure"] = reason
    for name, ranking in analysis.rankings.items():
        sets[name] |= _ranking(ranking, ranking_table(analysis, name))
        sets[name]["uncertainty"] = _uncertainty(analysis.uncertainty.get(name))
        sets[name]["methods"] = analysis.methods[name].table.to_dict("index")
    network = analysis.network
    return {
        **FORMAT.header,
        "fracjax": version("fracjax"),
        "measure": analysis.measure,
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
