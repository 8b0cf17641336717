"""Simulated outcrops, whose true length laws are known."""
