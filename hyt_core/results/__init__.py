"""From stored results, or anyone's table, to sentences, charts and reports. All of them are made from a `View`."""
