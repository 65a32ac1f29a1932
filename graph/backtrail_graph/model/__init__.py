"""The graph's types, and the values derived from them: names, times, index keys and five-tuples."""
