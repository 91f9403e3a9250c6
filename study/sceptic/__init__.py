"""The flat methods that a sceptic would set against our hyperbolic models."""
