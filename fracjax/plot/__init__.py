"""Figures. Each function draws on the caller's axes, or on new ones, and returns them."""

from fracjax.plot.maps import trace_map
from fracjax.plot.models import log_survival, methods, pit
from fracjax.plot.overview import summary
from fracjax.plot.patches import patch, plane_quality
from fracjax.plot.samples import kaplan_meier, survival_diagram
from fracjax.plot.stereonets import stereonet

__all__ = [
    "kaplan_meier",
    "log_survival",
    "methods",
    "patch",
    "pit",
    "plane_quality",
    "stereonet",
    "summary",
    "survival_diagram",
    "trace_map",
]
