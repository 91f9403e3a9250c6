"""From a spec to finished trials. The only package that knows Ray; `docs/architecture.md` follows a request through it."""
