"""Results as records of plain values and arrays. docs/uncertainty.md describes the format."""

import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from fracjax import distributions, storage
from fracjax.distributions.family import Family
from fracjax.engine.optimum import Optimum
from fracjax.errors import InputError
from fracjax.lengths.fitting import Candidate
from fracjax.lengths.result import Fit
from fracjax.lengths.uncertainty.choice import ModelChoice
from fracjax.lengths.uncertainty.goodness import GoodnessOfFit, Trial
from fracjax.lengths.uncertainty.result import Bootstrap
from fracjax.lengths.uncertainty.schemes import Scheme
from fracjax.lengths.uncertainty.sets import SetComparison
from fracjax.lengths.uncertainty.study import Study
from fracjax.sample import Sample

FORMAT = storage.Format("fracjax replicates", 2)

_COLLECTIONS: dict[str, Any] = {"model_choice": ModelChoice, "study": Study, "sets": SetComparison}
_ARRAYS = ("status", "loglik", "theta", "covariance")


def save(result: object, path: str | os.PathLike[str]) -> None:
    """Write a result."""
    storage.write_archive(path, FORMAT, _record(result))


def load(path: str | os.PathLike[str], families: Iterable[Family] = ()) -> Any:
    """Read a saved `Bootstrap`, `ModelChoice`, `Study`, `GoodnessOfFit` or `SetComparison`.

    A file holds no code, so a family of your own must be among `families`.
    """
    own = {family.name: family for family in families}
    return _result(storage.read_archive(path, FORMAT), own)


def _record(result: Any) -> dict[str, Any]:
    if isinstance(result, str):
        return {"kind": "failure", "reason": result}
    if isinstance(result, Bootstrap):
        arrays = {name: getattr(result, name) for name in _ARRAYS}
        return {
            "kind": "bootstrap",
            "fit": _fit_record(result.fit),
            **vars(result.scheme),
            **arrays,
        }
    if isinstance(result, GoodnessOfFit):
        trials = {name: trial._asdict() for name, trial in result.trials.items()}
        return {"kind": "goodness_of_fit", "seed": result.seed, "trials": trials}
    kind = next(name for name, cls in _COLLECTIONS.items() if isinstance(result, cls))
    members = result.outcomes if isinstance(result, Study) else result.bootstraps
    return {"kind": kind, "members": [[_plain(k), _record(x)] for k, x in members.items()]}


def _result(record: Mapping[str, Any], own: Mapping[str, Family]) -> Any:
    if record["kind"] == "failure":
        return record["reason"]
    if record["kind"] == "bootstrap":
        scheme = Scheme(record["seed"], record["parametric"], record["groups"])
        return Bootstrap(_fit(record["fit"], own), scheme, *(record[name] for name in _ARRAYS))
    if record["kind"] == "goodness_of_fit":
        trials = {name: Trial(**trial) for name, trial in record["trials"].items()}
        return GoodnessOfFit(trials, record["seed"])
    members = {_key(key): _result(member, own) for key, member in record["members"]}
    return _COLLECTIONS[record["kind"]](members)


def _fit_record(fit: Fit) -> dict[str, Any]:
    return {
        "family": fit.name,
        "built_in": fit.family in distributions.BUILT_IN,
        "params": fit.params,
        "fixed": {name: float(value) for name, value in fit.fixed.items()},
        "method": fit.method,
        "solver": fit.solver,
        "sums": np.array(fit.optimum.sums),
        "sample": fit.sample.arguments(),
    }


def _fit(record: Mapping[str, Any], own: Mapping[str, Family]) -> Fit:
    name, params = record["family"], record["params"]
    family = distributions.get(name) if record["built_in"] else own.get(name)
    if family is None or not (record["built_in"] or list(family.parameters) == list(params)):
        raise InputError(
            f"This result is of your own family, {name}({', '.join(params)}). "
            "Pass that to load, as families=[...]."
        )
    candidate = Candidate.of(family, record["fixed"])
    sample = Sample.of(record["sample"] | {"notes": tuple(record["sample"]["notes"])})
    optimum = Optimum(candidate.model, list(params.values()), record["sums"].tolist(), True)
    return candidate.result(sample, record["method"], record["solver"], optimum)


def _plain(key: Hashable) -> Any:
    """Return a key as JSON holds it. One that is no number, text or tuple becomes text."""
    if isinstance(key, tuple):
        return list(map(_plain, key))
    key = key.item() if isinstance(key, np.number | np.bool_) else key
    return key if isinstance(key, int | float) else str(key)


def _key(plain: Any) -> Any:
    return tuple(map(_key, plain)) if isinstance(plain, list) else plain
