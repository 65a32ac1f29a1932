"""Finds intrusions in the graph: rules give detections, and connected detections form incidents."""
