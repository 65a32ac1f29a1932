"""Reads what a command line says that it will do. Nothing here knows of logs or of the graph."""
