"""Charts are plain data, which the dashboard and matplotlib both draw. `figures` makes each kind from a view."""
