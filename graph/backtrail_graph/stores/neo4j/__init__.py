"""The graph store for a fleet, in Neo4j."""
