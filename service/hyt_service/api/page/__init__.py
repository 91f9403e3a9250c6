"""The routes behind the dashboard. They serve that page alone, and are no part of the public API."""
