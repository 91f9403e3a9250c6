"""The GPU tests and benchmark import on an image that has little more than torch, Triton and numba."""

import subprocess
import sys

from tests.support import ROOT

ABSENT = (
    "ray pydantic fastapi chardet xopen python_calamine threadpoolctl cachetools rich yaml matplotlib psutil geoopt"
)
ABSENT += " safetensors pyarrow"
SCRIPT = f"""
import sys
sys.modules.update(dict.fromkeys({ABSENT.split()}))
import benchmarks.gpu, tests.conftest, tests.training.test_cohort, tests.training.test_kernels
sys.argv[1:] = "--device cpu --steps 1 --members 1".split()
benchmarks.gpu.main()
import benchmarks.kernels, pytest
one_of_each = "training_run and denoise-paper-100 or rows_never_read and answer or test_cohort and classify"
options = ["-q", "-p", "no:cacheprovider", "-p", "no:xdist", "-k", f"cohort and cpu and ({{one_of_each}})"]
sys.exit(pytest.main([*options, "tests/training/test_engines.py", "tests/training/test_cohort.py"]))
"""


def test_the_gpu_check_needs_none_of_the_service_s_packages():
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=ROOT, text=True)
    assert ("geoopt is absent" in printed, "| 1 | " in printed) == (True, True)
