"""Prints answers and reports to the terminal."""
