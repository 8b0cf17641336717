"""DXF and SVG drawings, in which traces lie among much else."""
