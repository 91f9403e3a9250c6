"""The ways into HyT Sweeps: the REST API, the dashboard and the `hyt` command."""
