"""Lets a trace go on past the end of retention, by restoring hours from the archive."""
