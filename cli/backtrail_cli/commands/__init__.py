"""The commands. Each imports its heavy parts only when it runs, so that the others start quickly."""
