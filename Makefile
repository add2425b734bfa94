PYTHON ?= python3
ARGS ?=
export PATH := $(CURDIR)/.venv/bin:$(PATH)
READY := .venv/.ready

.PHONY: run status estimate setup test test-slow lint gpu-check

run: $(READY)
	@.venv/bin/deqlab run --cores all $(ARGS)

status estimate: $(READY)
	@.venv/bin/deqlab $@ $(ARGS)

setup: $(READY)

test: $(READY)
	.venv/bin/python -m pytest -n 2 --dist loadgroup $(ARGS)

test-slow: $(READY)
	.venv/bin/python -m pytest -m slow $(ARGS)

gpu-check: $(READY)
	@.venv/bin/python -m benchmarks.gpu_check $(ARGS)

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/snakefmt --check Snakefile workflow/rules
	.venv/bin/snakemake --lint

$(READY): pyproject.toml envs/requirements.txt envs/requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "The pinned packages need Python 3.11 to 3.14: make PYTHON=python3.13")'
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --no-compile -r envs/requirements.txt -r envs/requirements-dev.txt -e .
	@# On all cores, which pip does not do. Some packages ship files for later Pythons, which do not compile.
	@.venv/bin/python -m compileall -qq -j 0 .venv/lib workflow/deqlab || true
	touch $@
