"""One cell in, one result out: `trial.run_trial`. Nothing is imported here, so that planning needs no torch."""
