"""Exports of cases and traces: reports for people, and formats for other tools."""
