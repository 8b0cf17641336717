"""What a reader should know before quoting the findings."""

import math
from collections.abc import Iterator

from fracjax.display import counted, number, set_title
from fracjax.lengths.ranking import FEW_COMPLETE
from fracjax.network.network import Network
from fracjax.report.facets import FacetAnalysis
from fracjax.report.lengths import LengthAnalysis
from fracjax.report.page.estimates import Estimates
from fracjax.report.page.findings import law_name
from fracjax.report.page.parts import Parts

_MEASURES = {"traces": "number of traces", "p21": "P21", "median_length": "median length"}


def cautions(parts: Parts, estimates: Estimates) -> list[str]:
    """Return the cautions on the whole, and on each set of `estimates`."""
    found = [] if parts.network is None else list(_map(parts.network.network))
    for name, own in estimates.items():
        if loose := [quantity for quantity, estimate in own.items() if estimate.is_loose]:
            found.append(f"{set_title(name)}: too few data to settle these: {', '.join(loose)}.")
        found += [f"{set_title(name)}: {text}" for text in _set(parts, name)]
    if isinstance(parts.planes, FacetAnalysis):
        found.append(
            "Bedding and ground are planes too. See which sets they are in the cloud's figure."
        )
    if any(estimate.unit is None for own in estimates.values() for estimate in own.values()):
        found.append("The files name no unit, so lengths are in their own. Name it with --unit.")
    return found + [f"{part}: not given. {reason}" for part, reason in parts.missing.items()]


def _map(network: Network) -> Iterator[str]:
    audit = network.audit
    yield from audit.reason[audit.action == "note"]
    counts = audit.action.value_counts()
    if dropped := counts.get("dropped", 0):
        yield f"Left out: {counted(dropped, 'row')} of the input. The audit says why."
    if doubtful := counts.get("near miss", 0) + counts.get("suspect", 0):
        yield f"The map looks wrongly drawn in {counted(doubtful, 'place')}, as the audit lists."


def _set(parts: Parts, name: str) -> Iterator[str]:
    if parts.lengths is not None and name in parts.lengths.rankings:
        yield from _lengths(parts.lengths, name)
    if parts.spacing is not None and name in parts.spacing.failures:
        yield f"no spacing. {parts.spacing.failures[name]}"
    if parts.spacing is not None and name in parts.spacing.spacings:
        yield from parts.spacing.spacings[name].notes
    if parts.model is not None and name in parts.model.failures:
        yield f"no discs. {parts.model.failures[name]}"
    if name in parts.radii and parts.radii[name].is_unsettled:
        low, high = parts.radii[name].sensitivity.agg(["min", "max"])
        span = f"{low:.2g} to {high:.2g} {parts.radii[name].sample.unit or ''}".strip()
        yield f"the mean radius runs from {span}, by the truncation chosen."
    if parts.check is not None and name in parts.check.observed:
        within = parts.check.table.within[name]
        if not within.all():
            missed = " or ".join(_MEASURES[measure] for measure in within.index[~within])
            yield f"simulated discs do not reproduce the map's {missed}."


def _lengths(analysis: LengthAnalysis, name: str) -> Iterator[str]:
    ranking, found = analysis.rankings[name], analysis.uncertainty.get(name)
    sample, law = ranking.sample, law_name(ranking.best.name)
    yield from sample.notes
    if ranking.is_rough:
        yield f"with under {FEW_COMPLETE} complete lengths, the ranking and the limits are rough."
    if found and found.tests and ranking.best.name in found.tests.rejected:
        yield f"a test of fit rejects even the {law}, so take it as an approximation."
    if found and found.choice:
        status = found.choice.best.table.status
        yield from status[status != "ok"].unique()
    if found and found.note:
        yield found.note
    if math.isinf(ranking.best.mean):
        yield f"the {law} has no finite mean. Do not use it beyond the lengths that were seen."
    elif ranking.mean_check is not None and ranking.mean_check.differs:
        free = number(ranking.mean_check.model_free, sample.unit)
        yield f"the mean that assumes no law is {free}: the {law} may misjudge the longest traces."
    if ranking.method == "survival" and sample.censored.any() and sample.upper is None:
        yield (
            "if an outcrop's edge cut these traces, the survival method makes them too long. The "
            "unbiased method, tips, needs the map or a censored_ends column."
        )
