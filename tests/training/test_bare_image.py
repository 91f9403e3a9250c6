"""The GPU tests and benchmark import on an image that has little more than torch, Triton and numba."""

import subprocess
import sys

from tests.support import ROOT

ABSENT = (
    "ray pydantic fastapi chardet xopen python_calamine threadpoolctl cachetools rich yaml matplotlib psutil geoopt"
)
SCRIPT = f"""
import sys
sys.modules.update(dict.fromkeys({ABSENT.split()}))
import benchmarks.gpu, tests.conftest, tests.training.test_cohort, tests.training.test_kernels
sys.argv[1:] = "--device cpu --steps 1 --members 1".split()
benchmarks.gpu.main()
"""


def test_the_gpu_check_needs_none_of_the_service_s_packages():
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=ROOT, text=True)
    assert ("geoopt is absent" in printed, "| 1 | " in printed) == (True, True)
