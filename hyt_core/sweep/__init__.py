"""From a spec to finished trials: the only package that knows Ray. See `docs/architecture.md`."""
