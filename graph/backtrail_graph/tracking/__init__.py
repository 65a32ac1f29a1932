"""Exact queries over the graph: selectors, time-respecting paths, lineage and coverage."""
