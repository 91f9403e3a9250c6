"""The compiled CPU engine. `network` explains why it is fast."""
