"""The body of the page: what each section shows."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fracjax.dfn.radii import ASSUMPTION
from fracjax.display import Block, Heading
from fracjax.report import length_charts, network_charts, plane_charts
from fracjax.report.charts import Chart
from fracjax.report.facets import FacetAnalysis
from fracjax.report.page.findings import set_title
from fracjax.report.page.parts import Parts

Item = Block | Chart

_AUDIT_ROWS = 20
_RANKING = (
    "Each set's laws are ranked by AIC: lower is better, and a difference under 2 means little. "
    "The weight is a law's share of the evidence. KS, KG and AD are distances from the data, and "
    "a p-value under 0.05 rejects a law."
)


class Section(NamedTuple):
    """A title, with its sentences, tables and figures."""

    title: str
    items: list[Item]


def sections(parts: Parts, names: list[str]) -> list[Section]:
    """Return the sections that have content. Only the named sets are shown one by one."""
    charts = {} if parts.network is None else {x.stem: x for x in parts.network.charts()}
    found = {
        "Map": _map(parts, charts),
        "Audit": _audit(parts),
        "Lengths": _lengths(parts, names),
        "Spacing": _spacing(parts, names),
        "Topology": _topology(parts, charts),
        "Orientations": _orientations(parts, charts),
        "DFN parameters": _discs(parts, names),
    }
    return [Section(title, items) for title, x in found.items() if (items := list(x))]


def _map(parts: Parts, charts: dict[str, Chart]) -> Iterator[Item]:
    if parts.network is not None:
        yield charts["map"]
        yield from parts.network.network.set_blocks()
        yield Heading("Intensity")
        yield (
            "P10 is the number of traces per length of a line square to the set, P20 their number "
            "per area, and P21 their length per area. These and the mean length assume no law. "
            "Their 95 % limits take the traces as independent; those under Spacing do not."
        )
        yield from parts.network.intensity_blocks()
        yield charts["p21"]


def _audit(parts: Parts) -> Iterator[Item]:
    if parts.network is None:
        return
    network = parts.network.network
    yield from network.audit_blocks()
    rows = network.audit[network.audit.action != "note"]
    if len(rows):
        # Clipping is routine, and so comes last.
        shown = rows.sort_values("action", key=lambda x: x == "clipped", kind="stable")
        yield shown.head(_AUDIT_ROWS).set_index("source")
        more = f" These are {_AUDIT_ROWS} of the {len(rows):,} in audit.csv."
        yield "Rows count from 0." + more * (len(rows) > _AUDIT_ROWS)


def _lengths(parts: Parts, names: list[str]) -> Iterator[Item]:
    if (analysis := parts.lengths) is None:
        return
    yield _RANKING
    for name in names:
        yield Heading(set_title(name))
        yield from analysis.set_blocks(name)
        if name in analysis.rankings:
            yield from _chosen(
                length_charts.of_set(analysis, name), "summary", "log_survival", "pit"
            )
    if analysis.between_sets:
        yield from analysis.between_sets.blocks()


def _spacing(parts: Parts, names: list[str]) -> Iterator[Item]:
    if (analysis := parts.spacing) is None:
        return
    if parts.lengths is None:
        yield _RANKING
    for name in names:
        if name in analysis.spacings or name in analysis.failures:
            yield Heading(set_title(name))
            yield from analysis.set_blocks(name)
        if name in analysis.spacings:
            yield from analysis.scanline_charts(name)
        if analysis.fits is not None and name in analysis.fits.rankings:
            for chart in _chosen(length_charts.of_set(analysis.fits, name), "log_survival"):
                yield chart._replace(stem=f"spacing-{chart.stem}")


def _chosen(charts: Iterable[Chart], *kinds: str) -> Iterator[Chart]:
    return (chart for chart in charts if chart.stem.endswith(kinds))


def _topology(parts: Parts, charts: dict[str, Chart]) -> Iterator[Item]:
    if parts.network is not None:
        yield (
            "A node is a free end (I), an end on another trace (Y), a crossing (X), two ends that "
            "meet (V) or an end on the boundary (B). Each end of a branch is connected (C), free "
            "(I) or on the boundary (B)."
        )
        yield from parts.network.network.topology.blocks()
        yield from (charts["nodes"], charts["ternary"])


def _orientations(parts: Parts, charts: dict[str, Chart]) -> Iterator[Item]:
    if parts.network is not None:
        yield "Azimuths are in degrees, clockwise from north, and weighted by length."
        yield from (parts.network.orientations, charts["rose"])
    if parts.planes is None or parts.sets is None:
        return
    yield Heading("The cloud")
    yield from parts.planes.blocks()
    if isinstance(parts.planes, FacetAnalysis):
        yield from _chosen(parts.planes.charts(), "stereonet", "by_set")
    else:
        yield from parts.sets.blocks()
        yield from _chosen(parts.planes.charts(), "stereonet", "quality")
        if len(parts.sets):
            yield plane_charts.of_sets(parts.sets)._replace(stem="sets")


def _discs(parts: Parts, names: list[str]) -> Iterator[Item]:
    if not parts.radii:
        return
    yield f"{ASSUMPTION} In brackets are 95 % limits, which take given dips as exact."
    for name in filter(parts.radii.__contains__, names):
        yield Heading(set_title(name))
        yield from (parts.radii if parts.model is None else parts.model)[name].blocks()
    if parts.check is not None:
        yield Heading("The check by simulation")
        yield from (*parts.check.blocks(), network_charts.loop_check(parts.check))
    if parts.model is not None:
        yield "fracjax dfn writes this model for dfnWorks, PorePy, FracMan and ParaView."
