"""What rules see of the graph: events, the processes behind them, and their fields."""
