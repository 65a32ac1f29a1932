"""The overview: where to start when there is no indicator."""
