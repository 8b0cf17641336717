"""Discrete fracture networks: polygons in space, and the parameters of stochastic ones."""
