"""What the graph knows about trust: seal status, hash reputation and the metadata behind them."""
