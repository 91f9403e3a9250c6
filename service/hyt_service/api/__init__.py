"""The REST API. `app` assembles it; `server` runs it beside a Ray."""
