"""Charts as plain data. The dashboard and matplotlib draw the same one, so a download is what the page shows."""
