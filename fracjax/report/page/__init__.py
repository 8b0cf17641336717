"""The report: every analysis of a map, a table or a cloud, as one HTML page."""
