"""One cell in, one result out: `trial.run_trials`. Nothing is imported here, so that planning needs no torch."""
