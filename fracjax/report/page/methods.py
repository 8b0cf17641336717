"""The methods paragraph: what was done to these data, ready to adapt for a paper."""

from collections.abc import Iterator
from importlib.metadata import version

import numpy as np

from fracjax.display import number
from fracjax.network.network import Network
from fracjax.report.facets import FacetAnalysis
from fracjax.report.lengths import LengthAnalysis
from fracjax.report.page.findings import law_name
from fracjax.report.page.parts import Parts

REFERENCES = {
    "Akaike, 1974": (
        "Akaike, H. (1974). A new look at the statistical model identification. IEEE Transactions "
        "on Automatic Control, 19(6), 716-723.",
        "10.1109/TAC.1974.1100705",
    ),
    "Anderson and Darling, 1954": (
        "Anderson, T. W. and Darling, D. A. (1954). A test of goodness of fit. Journal of the "
        "American Statistical Association, 49(268), 765-769.",
        "10.1080/01621459.1954.10501232",
    ),
    "Benedetti et al., 2025": (
        "Benedetti, G., Casiraghi, S., Bertacchi, D. and Bistacchi, A. (2025). Unbiased "
        "statistical length analysis of linear features: adapting survival analysis to geological "
        "applications. Solid Earth, 16, 367-390.",
        "10.5194/se-16-367-2025",
    ),
    "Fisher, 1953": (
        "Fisher, R. A. (1953). Dispersion on a sphere. Proceedings of the Royal Society A, "
        "217(1130), 295-305.",
        "10.1098/rspa.1953.0064",
    ),
    "Jones et al., 2016": (
        "Jones, R. R., Pearce, M. A., Jacquemyn, C. and Watson, F. E. (2016). Robust best-fit "
        "planes from geospatial data. Geosphere, 12(1), 196-202.",
        "10.1130/GES01247.1",
    ),
    "Kaplan and Meier, 1958": (
        "Kaplan, E. L. and Meier, P. (1958). Nonparametric estimation from incomplete "
        "observations. Journal of the American Statistical Association, 53(282), 457-481.",
        "10.1080/01621459.1958.10501452",
    ),
    "Sanderson and Nixon, 2015": (
        "Sanderson, D. J. and Nixon, C. W. (2015). The use of topology in fracture network "
        "characterization. Journal of Structural Geology, 72, 55-66.",
        "10.1016/j.jsg.2015.01.005",
    ),
}
_TIPS_OF_SPACINGS = "counting a censored spacing for half of one, or for none if it is cut twice"
_ESTIMATORS = {
    "tips": (
        "following each visible tip along its trace, at a weight of one half. This extends the "
        "survival analysis of censored traces (Benedetti et al., 2025), to correct as well for "
        "an outcrop's tendency to catch long traces"
    ),
    "survival": "treating censored values by survival analysis (Benedetti et al., 2025)",
    "window": (
        "allowing for censoring (Benedetti et al., 2025) and for the chance that a trace of each "
        "length meets the window"
    ),
    "ignore": "taking censored values as complete",
    "drop": "leaving censored values out",
}


def paragraph(parts: Parts, seed: str) -> str:
    """Return the methods as one paragraph."""
    sentences = [f"The data were analysed with fracjax {version('fracjax')} (seed {seed})."]
    if parts.network is not None:
        sentences += _map(parts.network.network)
    if parts.lengths is not None:
        sentences += _fits(parts.lengths, "lengths")
    return " ".join([*sentences, *_spacing(parts), *_planes(parts), *_discs(parts)])


def cited(text: str) -> list[tuple[str, str]]:
    """Return the reference and the DOI of each work that a text cites."""
    return [reference for key, reference in REFERENCES.items() if key in text]


def _map(network: Network) -> Iterator[str]:
    crs = "" if network.crs is None else f", in {network.crs.name}"
    surface = "" if network.plane is None else ", projected onto the outcrop's best-fit plane"
    if joined := (network.audit.action == "joined").sum():
        yield f"Lines that meet end to end were joined into traces ({joined:,} rows)."
    yield (
        f"Traces were clipped to {network.inputs.edge}{crs}{surface}. An end within "
        f"{network.tolerance:.2g} {network.unit or 'map units'} of that boundary was taken as "
        "censored, and one as near to another trace as abutting it. Nodes and branches were "
        "classified by how they connect (Sanderson and Nixon, 2015)."
    )
    if network.outcrop.order:
        yield "Traces were divided into sets by their azimuths."


def _fits(analysis: LengthAnalysis, what: str) -> Iterator[str]:
    rankings = analysis.rankings.values()
    samples, first = [ranking.sample for ranking in rankings], next(iter(rankings))
    laws = ", ".join(law_name(x).removesuffix(" law") for x in sorted(first.table.index))
    words = _ESTIMATORS | ({"tips": _TIPS_OF_SPACINGS} if what == "spacings" else {})
    ways = dict.fromkeys(words[x.method] for x in rankings if x.sample.censored.any())
    how = f", {', or '.join(ways)}" if ways else ""
    yield f"Laws ({laws}) were fitted to the {what} by maximum likelihood{how}."
    if intervals := any(sample.upper is not None for sample in samples):
        yield "A length that is known only within an interval counted by that interval's chance."
    if limits := {t for x in samples if x.truncation is not None for t in np.ravel(x.truncation)}:
        at = number(max(limits), first.sample.unit) if len(limits) == 1 else "each row's own limit"
        yield f"The fits allow for truncation at {at}."
    estimate = "Turnbull's form of the" if intervals else "the"
    yield (
        f"They were ranked by AIC (Akaike, 1974), and compared with {estimate} product-limit "
        "estimate (Kaplan and Meier, 1958)."
    )
    resampled = (choice.best for choice in analysis.choices.values())
    if counts := {x.n for x in resampled if x.strips is None and x.table.low.notna().any()}:
        yield f"The 95 % intervals are from a studentised bootstrap of {_span(counts)} replicates."
    tests = (found.tests for found in analysis.uncertainty.values())
    if counts := {x.n for x in tests if x and x.table.p_ad.notna().any()}:
        yield (
            "Fits were tested by the A² distance (Anderson and Darling, 1954), against "
            f"{_span(counts)} samples that were simulated from each, censored alike and refitted."
        )


def _span(counts: set[int]) -> str:
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))


def _spacing(parts: Parts) -> Iterator[str]:
    if parts.spacing is None:
        return
    lines = "the tapes" if parts.network is None else "parallel scanlines across each set"
    yield (
        f"Spacings were measured along {lines}. The mean spacing is the length of line, square to "
        "the set, per fracture crossed, and its interval is from a jackknife over strips."
    )
    if parts.lengths is None and parts.spacing.fits is not None:
        yield from _fits(parts.spacing.fits, "spacings")


def _planes(parts: Parts) -> Iterator[str]:
    if parts.planes is None:
        return
    planes, facets = parts.planes.planes, isinstance(parts.planes, FacetAnalysis)
    if facets:
        yield "The cloud was divided into facets by joining neighbouring flat patches."
    yield (
        "Planes were fitted by orthogonal regression, and accepted by the spread of their points "
        f"(Jones et al., 2016), with {planes.thresholds.describe()}. Their poles were clustered as "
        f"axes. Each set has a mean pole{', weighted by area,' * facets} with a bootstrap 95 % "
        "cone, and a concentration kappa (Fisher, 1953)."
    )


def _discs(parts: Parts) -> Iterator[str]:
    if parts.radii:
        yield (
            "Radii were fitted to the trace lengths as chords of randomly placed discs, above a "
            "truncation below which the map was taken to be incomplete."
        )
    if parts.model is not None:
        yield "P32 is P21 over the mean sine of the angle between the fractures and the outcrop."
