PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/installed
OUT ?= certificates
CERTS ?= $(OUT)

# One path, which may hold spaces, or else several paths or patterns for the shell.
paths = $(if $(shell test -e "$(1)" && echo one),"$(1)",$(1))

.PHONY: help setup demo certify verify test test-quick gpu-check test-gpu bench-gpu reproduce lint wheel-test fuzz bench clean

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 12

setup: $(READY) ## Create .venv and install certify with its development tools

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY) ## Certify all pairs of 46 documents in dimension 20, then verify the certificate
	mkdir -p demo
	$(BIN)/certify generate subsets 46 2 -o demo/pairs.npz
	$(BIN)/certify demo/pairs.npz --dim 20 -o demo/pairs.d20.cert.npz
	$(BIN)/certify verify demo/pairs.d20.cert.npz --matrix demo/pairs.npz --quiet

certify: $(READY) ## Certify a folder: MATRICES=folder DIM=20 OUT=folder; OPTIONS="--time-limit 60" adds others
	$(if $(MATRICES),,$(error name the matrices, as in: make certify MATRICES=folder DIM=20 OUT=folder))
	$(BIN)/certify batch $(call paths,$(MATRICES)) $(if $(DIM),--dim $(DIM)) -o "$(OUT)" $(if $(JOBS),--jobs $(JOBS)) $(OPTIONS)

verify: $(READY) ## Verify every certificate in a folder, in parallel: CERTS=folder
	$(BIN)/certify verify $(call paths,$(CERTS)) $(if $(JOBS),--jobs $(JOBS)) $(OPTIONS)

# A process for each core, so each gets one BLAS thread.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist loadfile

test: $(READY) ## Run the tests
	$(PYTEST)

test-quick: $(READY) ## Run the tests that neither train nor start a process
	$(PYTEST) -m "not slow"

# These use .venv if there is one, and otherwise the Python at hand: they need torch and numba, but no cvxpy.
GPU_PYTHON := $(if $(wildcard $(READY)),$(BIN)/python,$(PYTHON))
NEEDS_CUDA := $(GPU_PYTHON) -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "torch finds no CUDA device")'

gpu-check: test-gpu bench-gpu ## Run the CUDA tests, and then the CUDA benchmarks

test-gpu: ## Run the tests of the trainer and the ADMM on CUDA
	@$(NEEDS_CUDA)
	$(GPU_PYTHON) -m pytest tests/gpu -m cuda

bench-gpu: ## Time the trainer and the ADMM on CUDA
	@$(NEEDS_CUDA)
	$(GPU_PYTHON) -m benchmarks steps baseline accelerated

fuzz: $(READY) ## Damage files at random and check every small matrix, for much longer than the tests do
	CERTIFY_FUZZ=long $(BIN)/pytest tests/formats/test_fuzz.py tests/report/truth tests/measure

lint: $(READY) ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-test: $(READY) ## Build the wheel, install it outside this folder and run the main job there
	bash .ci/wheel $(abspath $(BIN))/python

bench: $(READY) ## Measure speed and memory; PARTS="hull peers" picks parts
	$(BIN)/python -m benchmarks $(PARTS)

reproduce: $(READY) ## Draw the paper's four figures on a reduced grid; FULL=1 takes the paper's own
	$(BIN)/python -m benchmarks.reproduce $(if $(FULL),--full)

clean: ## Remove what make created
	rm -rf $(VENV) demo reproduction build dist *.egg-info
