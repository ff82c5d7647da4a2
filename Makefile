PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-bounds test-wheel test-onnx lint benchmark zoo docs

demo: .venv/installed
	$(BIN)/clearwood demo

test: .venv/installed-test
	$(BIN)/pytest -n 2

# Kernels with bounds checks, for a processor without AVX. `CHECKED=tests` runs all tests so.
CHECKED ?= tests/tree/test_splits.py tests/nn/test_edge_cases.py
test-bounds: .venv/installed-test
	NUMBA_BOUNDSCHECK=1 NUMBA_CPU_NAME=generic $(BIN)/pytest -n 2 --dist loadfile $(CHECKED)

# ONNX exports on the lowest runtime that pyproject.toml allows. `make test` has the newest.
LOWEST_RUNTIME := $(shell sed -n 's/.*onnxruntime>=\([0-9.]*\).*/\1/p' pyproject.toml)
RUNTIME_FOLDER := .venv/onnxruntime-$(LOWEST_RUNTIME)
test-onnx: .venv/installed-test $(RUNTIME_FOLDER)
	PYTHONPATH=$(RUNTIME_FOLDER) $(BIN)/pytest tests/export -k onnx

$(RUNTIME_FOLDER): | $(BIN)/python
	$(BIN)/pip install --quiet --no-deps --target $@ onnxruntime==$(LOWEST_RUNTIME)

test-wheel: | $(BIN)/python
	$(BIN)/python .ci/check_wheel.py

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/check_interface.py

# The manual, in site/. The variable hides a notice of the theme's about its successor.
docs: .venv/installed-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# `make benchmark ONLY="trees boosting"` runs some of the suites.
benchmark: .venv/installed-benchmark
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE \
		$(BIN)/python -m benchmarks $(ONLY)

# The runs of docs/zoo*.md. Finished ones are kept, and one that was stopped goes on.
DATA ?= ../shared/data
ZOO = $(BIN)/clearwood zoo $(1) --data $(DATA)/$(2) --set steps=$(3) --resume \
	--out out/$(1)-$(basename $(notdir $(2)))
zoo: .venv/installed-test
	$(call ZOO,cnn,images/mnist.npz,3000)
	$(call ZOO,cnn,images/cifar10_cats_dogs_32.zip,2000)
	$(call ZOO,cnn,images/cats_dogs_64.zip,800)
	$(call ZOO,rnn,text/tiny_shakespeare.txt,2500)
	$(call ZOO,rnn,text/surnames.csv,2000)
	$(call ZOO,stn,images/mnist.npz,6000)
	$(call ZOO,fcn,images/camvid_96x128.npz,2000) --set ignore=11 \
		--set classes=sky,building,pole,road,pavement,tree,sign,fence,car,pedestrian,bicyclist
	$(call ZOO,faster-rcnn,images/bccd_voc.zip,1500)
	for seed in 0 1 2; do \
		$(BIN)/clearwood zoo dqn --seed $$seed --resume --out out/dqn-cartpole-$$seed || exit; \
	done
	$(BIN)/clearwood zoo dqn --data Acrobot-v1 --resume --out out/dqn-acrobot
	$(BIN)/python -m benchmarks.generative
	$(BIN)/python -m benchmarks.pretrained

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@ .venv/installed
