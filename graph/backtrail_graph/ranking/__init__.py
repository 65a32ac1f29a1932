"""Makes the default answer: the few dozen nodes that explain an event. docs/concepts/ranking.md gives the method."""
