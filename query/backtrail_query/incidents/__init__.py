"""Incidents as public JSON."""
