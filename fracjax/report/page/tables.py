"""The tables that lie beside the page."""

from fracjax.report.analysis import Tables, stacked
from fracjax.report.page.parts import Parts

_OF_FITS = ("samples", "ranking", "parameters", "intervals", "methods", "between_sets")


def tables(parts: Parts) -> Tables:
    """Return the parts' tables, without those that have a row for each trace or spacing."""
    found: Tables = {}
    if parts.network is not None:
        found |= parts.network.main_tables()
    fits = {"length": parts.lengths, "spacing": parts.spacing and parts.spacing.fits}
    for prefix, analysis in fits.items():
        own = analysis.tables() if analysis else {}
        found |= {f"{prefix}_{name}": own[name] for name in _OF_FITS if name in own}
    if parts.spacing is not None:
        found["spacing"] = parts.spacing.table.reset_index()
    if parts.planes is not None and parts.sets is not None:
        found |= parts.planes.tables() | {"orientation_sets": parts.sets.table.reset_index()}
    if parts.radii:
        radii = {
            name: x.table.rename_axis("quantity").reset_index().assign(law=x.family.name)
            for name, x in parts.radii.items()
        }
        found["radii"] = stacked(radii)
    if parts.model is not None:
        found["dfn_model"] = parts.model.table.reset_index()
    if parts.check is not None:
        found["loop_check"] = parts.check.table.reset_index()
    return found
