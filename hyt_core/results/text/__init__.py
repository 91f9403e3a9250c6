"""Write results as sentences and tables, as LaTeX, and as a paper's methods paragraph."""
