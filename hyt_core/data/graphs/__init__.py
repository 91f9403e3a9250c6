"""Turn a graph into a corpus whose rows are pairs of nodes, each with its distance or as a child and its ancestor."""
