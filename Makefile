# A thin front to the CMake presets. docs/development.md describes each target.
PYTHON := $(or $(TRAINMARK_PYTHON),$(CURDIR)/.venv/bin/python)
JOBS ?= $(shell nproc)
ROOM ?= unit
TARGETS ?= $(notdir $(wildcard tests/fuzz/corpus/*))
FUZZ_SECONDS ?= 600

.PHONY: all dev quick sanitize fuzz demo test test-gpu setup setup-dev lint format docs clean

all:
	@scripts/setup build
	@test -f build/build.ninja || cmake --preset release
	cmake --build --preset release -j $(JOBS) --target trainmark

build/%/build.ninja:
	cmake --preset $*

dev: build/dev/build.ninja
	cmake --build --preset dev -j $(JOBS) --target trainmark

quick: build/dev/build.ninja
	cmake --build --preset dev -j $(JOBS) --target $(ROOM)_tests
	ctest --test-dir build/dev --output-on-failure -j $(JOBS) $(if $(filter unit,$(ROOM)),,-R '^$(ROOM)$$')

sanitize: build/sanitize/build.ninja
	cmake --build --preset sanitize -j $(JOBS) --target unit_tests trainmark
	ctest --test-dir build/sanitize --output-on-failure -j $(JOBS)

fuzz: build/fuzz/build.ninja
	cmake --build --preset fuzz -j $(JOBS) --target fuzzer
	scripts/fuzz $(FUZZ_SECONDS) $(TARGETS)

setup:
	@scripts/setup build python

setup-dev:
	@scripts/setup build python dev

demo: setup
	@$(MAKE) --no-print-directory all
	@TRAINMARK_PYTHON="$(PYTHON)" scripts/demo

test: setup-dev
	@$(MAKE) --no-print-directory all sanitize
	"$(PYTHON)" -m pytest -n 2

# It installs and builds nothing, so that it runs on a machine without a network.
test-gpu:
	@test -x "$${TRAINMARK_BINARY:-build/trainmark}" || { echo "Run make first, or set TRAINMARK_BINARY." >&2; exit 1; }
	@python="$(if $(wildcard $(PYTHON)),$(PYTHON),python3)"; status=0; \
	for check in gpu profile choices speed emulator; do "$$python" scripts/check_$$check.py || status=1; done; exit $$status

lint: build/lint/build.ninja
	scripts/lint

format:
	scripts/lint --format

docs: dev
	build/dev/trainmark reference --output docs/reference.md
	build/dev/trainmark reference --format json | "$(PYTHON)" scripts/make_keywords.py >python/trainmark/keywords.py

clean:
	rm -rf build
