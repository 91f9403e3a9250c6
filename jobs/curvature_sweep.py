#!/usr/bin/env python3
"""Test RMSE against epochs on all of TweetQA: one run of 50 epochs for each of 4 curvatures.

Run it with `ray job submit jobs/curvature_sweep.py`. To pass a spec or flags, put `--` before the script.
"""

import sys

from hyt_service.cli import job_main

if __name__ == "__main__":
    sys.exit(job_main("tweetqa-epochs", __doc__))
