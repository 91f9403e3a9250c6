"""The public routes, in a module for each group of them."""
