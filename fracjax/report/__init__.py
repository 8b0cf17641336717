"""Whole analyses, from input files to a folder of results."""
