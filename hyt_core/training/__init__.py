"""The training loop, its plain torch engine, and a trial's result. It names no model."""
