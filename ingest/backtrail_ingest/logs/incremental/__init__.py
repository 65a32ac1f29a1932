"""Lets a rebuild go on from a checkpoint, so that it replays only what the changed evidence can affect."""
