"""Measures what rules, levels and monitors cost."""
