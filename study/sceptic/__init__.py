"""The flat methods that a sceptic would set against hyperbolic embeddings of a hierarchy."""
