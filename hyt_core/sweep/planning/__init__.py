"""Turn a spec into a grid of cells, with their ids, cost and resources."""
