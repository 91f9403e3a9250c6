"""The models. Each value of `model.kind` is one module in `kinds`, and all other code asks the `registry`."""
