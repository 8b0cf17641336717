"""Sets of planes that share an orientation."""
