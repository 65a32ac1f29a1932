"""Detection rules: their conditions, their written form, matching them, and the catalog of those in force."""
