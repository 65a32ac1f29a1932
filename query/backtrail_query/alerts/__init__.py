"""Finds the node that an alert is about, and says how sure that is and why."""
