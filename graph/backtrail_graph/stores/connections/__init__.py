"""Short connections, which both stores keep in packs and not as nodes and edges of their own."""
