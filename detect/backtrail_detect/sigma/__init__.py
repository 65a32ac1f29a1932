"""Converts Sigma rules, which pySigma parses, into detection rules."""
