"""Templates for periodic tasks, learned from recordings."""
