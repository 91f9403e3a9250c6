"""The models: HyT (`hyt`), the Kolmogorov-Arnold transformer (`kst`) and a user's own module (`custom`)."""
