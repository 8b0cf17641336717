"""Best-fit planes through patches of points, with their quality and uncertainty."""
