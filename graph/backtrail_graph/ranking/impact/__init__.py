"""Lists what a forward trace's story did: the list from which a clean-up starts."""
