PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
VENV ?= .venv
# A requirement such as torch==2.11.0, where the newest PyTorch will not do. TORCH=installed keeps
# the PyTorch and Triton that PYTHON has, whatever their versions.
TORCH ?=
# The repository, so that its week5 folder is found in any spelling.
SUBMISSION ?= .
export SUBMISSION
# Your own work is graded on any machine. Someone else's is refused where it cannot be confined.
CONFINE ?= $(if $(filter file,$(origin SUBMISSION)),if-possible,always)

BIN := $(VENV)/bin
lesson_file = $(or $(wildcard starter/$(N)_*/$1.py),$(error N=$(N) has no $1. See starter/README.md))
DEMOS := softmax/tutorial softmax/masked_lanes_hold_zero gemm/tutorial custom_op/tutorial
# Tests run two at a time, except where they would share a GPU.
PYTEST := $(BIN)/python -m pytest $(if $(wildcard /dev/nvidiactl /dev/dxg),,-n 2 --dist worksteal)
TRITONS := 3.6.0 3.7.1 3.8.0 3.9.0
USE_TRITON := samples interpreter autotune memory compile_check feedback watch starter references \
	lessons own_op

.PHONY: grade lesson exercise bench pdf demo doctor setup test test-full lint schema

grade: $(VENV)/ready
	@$(BIN)/autograder grade "$$SUBMISSION" --confine $(CONFINE)

lesson: $(VENV)/ready
	@$(BIN)/autograder run $(call lesson_file,lesson)

exercise: $(VENV)/ready
	@$(BIN)/autograder exercise $(call lesson_file,exercise)

bench: $(VENV)/ready
	@$(BIN)/autograder bench $(if $(FROM),--from "$$FROM")

pdf: $(VENV)/ready
	@$(BIN)/autograder pdf

demo: $(VENV)/ready
	@for sample in $(DEMOS); do \
		printf '\n== samples/%s.py\n' $$sample; \
		$(BIN)/autograder grade samples/$$sample.py --only $${sample%/*} \
			--confine if-possible --out results/demo/$$sample || exit; \
	done

doctor: $(VENV)/ready
	@$(BIN)/autograder doctor

setup: $(VENV)/ready

test: lint
	$(PYTEST) -m "not slow"

test-full: lint
	$(PYTEST)
	@echo "Trying Triton $(TRITONS). The first time, this downloads about 250 MB for each."
	@for version in $(TRITONS); do \
		folder=$(VENV)/triton-$$version; \
		test -d $$folder || \
			$(BIN)/python -m pip install -q --no-deps --target $$folder triton==$$version || exit; \
		PYTHONPATH=$$folder $(PYTEST) -m "not slow and not gpu" \
			$(patsubst %,tests/test_%.py,$(USE_TRITON)) || exit; \
	done

# A student's style fails no test. samples/starter holds the same files, and is checked in full.
lint: $(VENV)/ready-dev
	$(BIN)/ruff check --extend-exclude week5,exercise.py
	$(BIN)/ruff check --exit-zero week5 starter
	$(BIN)/ruff format --check --exclude week5,exercise.py
	$(BIN)/mypy

schema: $(VENV)/ready
	$(BIN)/python scripts/print_schema.py > docs/report.schema.json

$(VENV)/ready: pyproject.toml
	@$(PYTHON) scripts/set_up.py $(VENV) --torch "$(TORCH)"

$(VENV)/ready-dev: pyproject.toml
	@$(PYTHON) scripts/set_up.py $(VENV) --torch "$(TORCH)" --dev
