"""Work with Ray: start nodes, submit jobs, and run trials on Tune's workers."""
