"""One staging script for each story and each kind of ordinary work. `play` acts it out and returns its truth."""
