"""Commands that chain the others: `run` and `study`."""
