"""Reconstructs what a log only implies: processes, their descriptors, files and connections."""
