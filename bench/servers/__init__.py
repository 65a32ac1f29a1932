"""Real servers under load: whether a trace names the right client, and what a request costs to store."""
