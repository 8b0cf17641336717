"""Figures. Each function draws on the caller's axes, or on new ones, and returns them."""

from fracjax.plot.maps import trace_map
from fracjax.plot.models import log_survival, methods, pit
from fracjax.plot.overview import summary
from fracjax.plot.samples import kaplan_meier, survival_diagram

__all__ = [
    "kaplan_meier",
    "log_survival",
    "methods",
    "pit",
    "summary",
    "survival_diagram",
    "trace_map",
]
