"""The graph store for one machine, in a SQLite file."""
