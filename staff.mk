# The targets that need the solutions and the tests. The Makefile includes this.

ACTIONLINT ?= $(or $(wildcard $(VENV)/tools/bin/actionlint),$(shell command -v actionlint))
DEMOS := softmax/tutorial softmax/masked_lanes_hold_zero gemm/tutorial custom_op/tutorial
# Tests run two at a time, except where they would share a GPU.
PYTEST := $(BIN)/python -m pytest $(if $(wildcard /dev/nvidiactl /dev/dxg),,-n 2 --dist worksteal)
TRITONS := 3.6.0 3.7.1 3.8.0 3.9.0
USE_TRITON := samples interpreter autotune memory compile_check feedback watch starter references \
	lessons own_op

.PHONY: demo test test-gpu test-full lint schema

demo: $(VENV)/ready
	@for sample in $(DEMOS); do \
		printf '\n== samples/%s.py\n' $$sample; \
		$(BIN)/autograder grade samples/$$sample.py --only $${sample%/*} \
			--confine if-possible --out results/demo/$$sample || exit; \
	done

test: lint
	$(PYTEST) -m "not slow"

test-gpu: $(VENV)/ready-dev
	$(BIN)/python -c "import torch; torch.cuda.init()"
	$(PYTEST) -m "gpu and not slow"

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
	$(BIN)/zizmor --offline --quiet .github
	$(if $(ACTIONLINT),PATH="$(dir $(ACTIONLINT)):$$PATH" actionlint,@echo "Skipped: no actionlint here.")

schema: $(VENV)/ready
	$(BIN)/python scripts/print_schema.py > docs/report.schema.json

$(VENV)/ready-dev: pyproject.toml
	@$(PYTHON) scripts/set_up.py $(VENV) --torch "$(TORCH)" --dev
