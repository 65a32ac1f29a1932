"""Benchmarks. Each prints ratios from one run; docs/reference/measurements.md has the current figures."""
