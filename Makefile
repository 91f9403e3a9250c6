PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-lowest lint lint-page figures gpu-check

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/hyt demo

# Bytecode first: the tests start hundreds of processes, which may be set not to write any.
test: install
	$(BIN)/python -m compileall -q hyt_core service
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# The same tests, with each of the product's dependencies at the lowest version that pyproject.toml declares.
test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	$(PYTHON) tests/lowest_versions.py > .venv-lowest/constraints.txt
	.venv-lowest/bin/pip install --quiet --disable-pip-version-check --constraint .venv-lowest/constraints.txt \
		--editable '.[dev]'
	.venv-lowest/bin/pytest

# The GPU tests and benchmarks. They need no Ray, no data and no network: only a Python with torch, Triton and pytest.
GPU_PYTHON ?= $(if $(wildcard .venv/installed),$(BIN)/python,$(PYTHON))
gpu-check:
	@$(GPU_PYTHON) -c 'import sys; from hyt_core.training.devices import cuda_problem as problem; \
		sys.exit(problem() and f"There is no GPU to check: {problem()}")'
	$(GPU_PYTHON) -m pytest -q -p no:cacheprovider tests/training/test_kernels.py tests/training/test_engines.py \
		tests/training/test_cohort.py -k 'cuda or (test_kernels and not sm_80)'
	$(GPU_PYTHON) -m benchmarks.kernels
	$(GPU_PYTHON) -m benchmarks.gpu
	$(GPU_PYTHON) -m benchmarks.language --device cuda

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The dashboard's JavaScript. Biome is one program, which .ci/run installs; nothing needs Node.
lint-page:
	PATH="$(CURDIR)/.tools/bin:$$PATH" biome ci --error-on-warnings

figures: install
	$(BIN)/python -m study.redraw
