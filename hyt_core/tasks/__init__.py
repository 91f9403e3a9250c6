"""Define what a model predicts and how it is scored. Each kind of task is one module in `kinds`."""
