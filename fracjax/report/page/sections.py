"""The body of the page: what each section shows."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fracjax.dfn.radii import ASSUMPTION
from fracjax.display import Block, Heading, set_title
from fracjax.report import length_charts, network_charts, plane_charts
from fracjax.report.charts import Chart, formats_of
from fracjax.report.facets import FacetAnalysis
from fracjax.report.page.parts import Parts

Item = Block | Chart

_AUDIT_ROWS = 20
_RANKING = (
    "Each set's laws are ranked by AIC: lower is better, and a difference under 2 means little. "
    "The weight is a law's share of the evidence. KS, KG and AD are distances from the data, and "
    "a p-value under 0.05 rejects a law."
)


class Section(NamedTuple):
    """A title, with its sentences, tables and charts, and the charts' `images` as SVG by stem."""

    title: str
    items: list[Item]
    images: dict[str, bytes]

    @classmethod
    def of(cls, title: str, parts: Parts) -> "Section":
        """Write and draw one of `SECTIONS`. It is empty where the parts have nothing for it."""
        items = list(SECTIONS[title](parts))
        charts = (item for item in items if isinstance(item, Chart))
        svg = formats_of("svg")
        return cls(title, items, {x.stem: x.render(svg, titled=False)["svg"] for x in charts})


def _map(parts: Parts) -> Iterator[Item]:
    if parts.network is not None:
        yield from _chosen(parts.network.charts(), "map")
        yield from parts.network.network.set_blocks()
        yield Heading("Intensity")
        yield (
            "P10 is the number of traces per length of a line square to the set, P20 their number "
            "per area, and P21 their length per area. These and the mean length assume no law. "
            "Their 95 % limits take the traces as independent; those under Spacing do not."
        )
        yield from parts.network.intensity_blocks()
        yield from _chosen(parts.network.charts(), "p21")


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


def _lengths(parts: Parts) -> Iterator[Item]:
    if (analysis := parts.lengths) is None:
        return
    yield _RANKING
    for name in parts.shown:
        yield Heading(set_title(name))
        yield from analysis.set_blocks(name)
        if name in analysis.rankings:
            yield from _chosen(
                length_charts.of_set(analysis, name), "summary", "log_survival", "pit"
            )
    if analysis.between_sets:
        yield from analysis.between_sets.blocks()


def _spacing(parts: Parts) -> Iterator[Item]:
    if (analysis := parts.spacing) is None:
        return
    if parts.network is None:
        yield _RANKING
    for name in parts.shown:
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


def _topology(parts: Parts) -> Iterator[Item]:
    if parts.network is not None:
        yield (
            "A node is a free end (I), an end on another trace (Y), a crossing (X), two ends that "
            "meet (V) or an end on the boundary (B). Each end of a branch is connected (C), free "
            "(I) or on the boundary (B)."
        )
        yield from parts.network.network.topology.blocks()
        yield from _chosen(parts.network.charts(), "nodes", "ternary")


def _orientations(parts: Parts) -> Iterator[Item]:
    if parts.network is not None:
        yield "Azimuths are in degrees, clockwise from north, and weighted by length."
        yield parts.network.orientations
        yield from _chosen(parts.network.charts(), "rose")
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


def _discs(parts: Parts) -> Iterator[Item]:
    if not parts.radii:
        return
    yield f"{ASSUMPTION} In brackets are 95 % limits, which take given dips as exact."
    for name in filter(parts.radii.__contains__, parts.shown):
        yield Heading(set_title(name))
        yield from (parts.radii if parts.model is None else parts.model)[name].blocks()
    if parts.check is not None:
        yield Heading("The check by simulation")
        yield from (*parts.check.blocks(), network_charts.loop_check(parts.check))
    if parts.model is not None:
        yield "fracjax dfn writes this model for dfnWorks, PorePy, FracMan and ParaView."


SECTIONS = {
    "Map": _map,
    "Audit": _audit,
    "Lengths": _lengths,
    "Spacing": _spacing,
    "Topology": _topology,
    "Orientations": _orientations,
    "DFN parameters": _discs,
}
