#!/usr/bin/env python3
"""Test RMSE against training tokens on TweetQA: 3 curvatures × 5 token counts × 3 seeds.

Run it with `ray job submit jobs/tokens_sweep.py`. To pass a spec or flags, put `--` before the script.
"""

import sys

from hyt_service.cli import job_main

if __name__ == "__main__":
    sys.exit(job_main("tweetqa-tokens", __doc__))
