"""Finds the secrets in command lines, by the table of forms that the collector is built from too."""
