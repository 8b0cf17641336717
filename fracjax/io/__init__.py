"""Readers and writers. No JAX is needed here."""
