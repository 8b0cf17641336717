"""The findings in plain words."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from fracjax.display import counted, number, set_title
from fracjax.report.facets import FacetAnalysis
from fracjax.report.lengths import LengthAnalysis
from fracjax.report.page.estimates import Estimate, Estimates
from fracjax.report.page.parts import Parts

_CLOSE_AIC = 2
_ARRANGEMENTS = {
    "random": "at random",
    "regular": "regularly",
    "clustered": "in clusters",
    "pattern": "in a pattern of wide and narrow stretches",
    "trend": "ever closer in one direction",
}


def findings(parts: Parts, estimates: Estimates) -> list[tuple[str, str]]:
    """Return a subject and a paragraph for the map, each set of `estimates`, and the cloud."""
    found = [("The map", _map(parts))]
    found += [(set_title(name), _set(parts, name, x)) for name, x in estimates.items()]
    found.append(("The cloud", _cloud(parts)))
    paragraphs = ((subject, " ".join(sentences)) for subject, sentences in found)
    return [(subject, text) for subject, text in paragraphs if text]


def law_name(model: str) -> str:
    """Return a family's name as prose has it."""
    return model.replace("_", " ").replace("weibull", "Weibull").removesuffix(" law") + " law"


def _map(parts: Parts) -> Iterator[str]:
    if parts.network is None:
        return
    network = parts.network.network
    topology, area = network.topology, network.boundary.area
    yield (
        f"{counted(len(network.outcrop.lines), 'trace')} in {counted(len(network.sets), 'set')} "
        f"lie within an area of {number(area, network.unit and f'{network.unit}²')}."
    )
    if math.isfinite(topology.connections_per_line):
        yield (
            f"A trace meets others {topology.connections_per_line:.2f} times on average, and the "
            f"largest connected group holds {100 * topology.clusters.share[0]:.1f} % of the length."
        )


def _set(parts: Parts, name: str, found: Mapping[str, Estimate]) -> Iterator[str]:
    if parts.network is not None:
        axis = parts.network.orientations.loc[name]
        spread = f"{axis.mean_azimuth:03.0f}°, with a standard deviation of {axis.azimuth_std:.0f}°"
        frame = " within the outcrop's plane" * (parts.network.network.plane is not None)
        yield f"Its mean azimuth{frame} is {spread}."
    if parts.lengths is not None:
        yield from _lengths(parts.lengths, name, found)
    if parts.spacing is not None and "Mean spacing" in found:
        kind = parts.spacing.spacings[name].summary()["arrangement"]
        usually = "most often " * (len(parts.spacing.spacings[name].arrangement) > 1)
        how = (
            f", and they are {usually}spaced {_ARRANGEMENTS[kind]}" if kind in _ARRANGEMENTS else ""
        )
        yield f"The mean distance between fractures is {found['Mean spacing']}{how}."
    if "P21" in found:
        yield f"The trace length per area, P21, is {found['P21']}."
    if "Mean radius" in found:
        p32 = f", and an area per volume, P32, of {found['P32']}" if "P32" in found else ""
        yield f"Taken as discs, the fractures have a mean radius of {found['Mean radius']}{p32}."


def _lengths(analysis: LengthAnalysis, name: str, found: Mapping[str, Estimate]) -> Iterator[str]:
    sample = analysis.samples[name]
    share = f"{100 * sample.censored_fraction:.0f} % of {counted(sample.count, 'length')}"
    if name not in analysis.rankings:
        yield f"No law could be fitted to its {counted(sample.count, 'length')}."
        return
    ranking, mean = analysis.rankings[name], found["Mean length"]
    opening = f"From {counted(sample.count, 'length')}, the"
    if sample.censored.any():
        allowing = ranking.method not in ("ignore", "drop")
        verb = "Allowing" if allowing else "Without allowing"
        opening = f"{verb} for the {share} that are cut short, the"
    average = f"{mean}" if math.isfinite(mean.estimate) else "not defined"
    yield f"{opening} mean length is {average} and the median {found['Median length']}."
    if ranking.kaplan_meier.sole_length is not None:
        yield "The lengths show no spread, so no law describes them."
        return
    gaps = ranking.table.delta_aic.dropna()
    close = [law_name(model) for model in gaps.index[1:][gaps.iloc[1:] <= _CLOSE_AIC]]
    best = f"The {law_name(ranking.best.name)} " + ("fits best" if len(gaps) > 1 else "was fitted")
    verb = "does" if len(close) == 1 else "do"
    yield best + (f", though the {' and the '.join(close)} {verb} about as well." if close else ".")


def _cloud(parts: Parts) -> Iterator[str]:
    if parts.planes is None or parts.sets is None:
        return
    planes, sets = parts.planes.planes, parts.sets
    noun = "facet" if isinstance(parts.planes, FacetAnalysis) else "plane"
    defined = np.isfinite(planes.dip).sum()
    yield (
        f"Its {counted(len(parts.planes.cloud.xyz), 'point')} give {counted(defined, noun)}, "
        f"with {planes.accepted.sum():,} flat and broad enough to trust."
    )
    if not len(sets):
        yield "No orientation set stands out."
    if not len(sets) and planes.accepted.any():
        row = (planes.count * planes.accepted).argmax()
        yield (
            f"The {noun} with most points dips {planes.dip[row]:.0f}° towards "
            f"{planes.dip_direction[row]:03.0f}°, to within {planes.ellipses().major[row]:.2g}°."
        )
    for name, row in sets.table.iterrows():
        cone = f", to within {row.cone:.1f}°" if math.isfinite(row.cone) else ""
        doubt = "" if row.confident else ", but may be no more than chance"
        yield (
            f"Set {name}, of {counted(row.planes, noun)}, dips {row.dip:.0f}° towards "
            f"{row.dip_direction:03.0f}°{cone}{doubt}."
        )
