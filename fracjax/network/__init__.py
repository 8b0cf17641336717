"""Trace maps: cleaning, clipping and censoring. No JAX is needed here."""
