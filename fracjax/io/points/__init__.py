"""Point files: one module a format."""
