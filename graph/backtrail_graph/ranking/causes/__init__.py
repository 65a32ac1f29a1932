"""Follows the causes that the collector recorded, from one request through each server that it passed."""
