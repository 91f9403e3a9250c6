"""Statistics on arrays of errors: intervals, power-law fits and forecasts."""
