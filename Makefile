# Needs a C++ compiler, make and Python. All else goes into .venv and build/.

PYTHON ?= python3
JOBS ?= $(shell nproc)
CMAKE_ARGS ?=
ARGS ?=
CLANG_VERSION ?= 22

BIN := $(CURDIR)/.venv/bin
BUILD := build/dev
SANITIZED := build/sanitize
RACES := build/races
CLANG := clang++-$(CLANG_VERSION)
ASAN_RUNTIME = libclang_rt.asan-$(shell uname -m).so
export PATH := $(BIN):$(PATH)

CONFIGURE = $(BIN)/cmake -S . -G Ninja --log-level=WARNING -DPython_EXECUTABLE=$(BIN)/python
COMPILE = $(BIN)/cmake --build
# The folders of the package are links, which compileall follows only if they are named.
BYTECODE = $(BIN)/python -m compileall -q $(BUILD)/python/gna $(BUILD)/python/gna/*/
PYTEST = $(BIN)/pytest -n $(JOBS) --dist worksteal
CPP_FOLDERS := cugna core transformations python tests
CPP_FILES = gna.hpp $(shell find $(CPP_FOLDERS) examples -name '*.[ch]pp' -o -name '*.cuh' -o -name '*.cu')

# The Python tests that exercise C++. The others test Python that calls the same C++ again.
SANITIZED_TESTS ?= $(addprefix tests/,core cugna transformations test_limits.py test_threads.py \
    python/graph python/tables python/inspection/test_timing.py python/inference/test_toy_fits.py \
    models/sar/test_sar_steps.py models/sar/test_sar_focusing.py models/stt models/tpc) \
    --ignore-glob='*_command.py' --ignore-glob='*_files.py'

# Reading the standard headers once halves the time. They are the same under each target's flags.
TIDY_FLAGS = -quiet -p $(BUILD) \
    $(addprefix -extra-arg=,-include-pch $(CURDIR)/$(BUILD)/standard.pch -Xclang -fno-validate-pch)

# Installs the dependencies and the `gna` command, but no code: that is read from $(BUILD)/python.
INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check
INSTALL_SHELL = $(INSTALL) --no-build-isolation -C wheel.cmake=false -C 'wheel.exclude=gna/**'

.PHONY: fit build build-tests test test-cpp test-python docs sanitize races lint lint-python lint-format lint-cpp format clean
.NOTPARALLEL:

fit: build
	$(BIN)/gna fit dayabay $(ARGS)

build: .venv/ready
	$(CONFIGURE) -B $(BUILD) -DGNA_TESTS=OFF $(CMAKE_ARGS)
	$(COMPILE) $(BUILD) -j $(JOBS)
	$(BYTECODE)

build-tests: .venv/ready-test
	$(CONFIGURE) -B $(BUILD) -DGNA_TESTS=ON $(CMAKE_ARGS)
	$(COMPILE) $(BUILD) -j $(JOBS)
	$(BYTECODE)

test: test-cpp test-python

test-cpp: build-tests
	$(BUILD)/gna_tests --gtest_brief=1

test-python: build-tests
	$(PYTEST) $(ARGS)

# The site is in build/site. A broken link is an error.
docs: build-tests .venv/ready-docs
	$(BIN)/mkdocs build --strict

# Clang compiles instrumented code in half of GCC's time.
# Python is not instrumented: it needs the runtimes preloaded, and leaks at exit by design.
# Under it, recording who allocated and tracking returned frames would double the time.
sanitize: .venv/ready-test
	$(CONFIGURE) -B $(SANITIZED) -DCMAKE_CXX_COMPILER=$(CLANG) \
	    -DGNA_SANITIZE=ON -DGNA_PORTABLE=ON -DGNA_CUDA=OFF -DGNA_FFTW=OFF
	$(COMPILE) $(SANITIZED) -j $(JOBS)
	ASAN_OPTIONS=allocator_may_return_null=1 $(SANITIZED)/gna_tests --gtest_brief=1
	ASAN_OPTIONS=allocator_may_return_null=1:detect_leaks=0:malloc_context_size=0:detect_stack_use_after_return=0 \
	LD_PRELOAD="$$($(CLANG) -print-file-name=$(ASAN_RUNTIME)) $$($(CLANG) -print-file-name=libstdc++.so)" \
	PYTHONPATH=$(CURDIR)/$(SANITIZED)/python $(PYTEST) --capture=sys -m "not slow" $(SANITIZED_TESTS) $(ARGS)

# ThreadSanitizer cannot follow a forked child that starts threads.
races: .venv/ready
	$(CONFIGURE) -B $(RACES) -DGNA_RACES=ON -DGNA_PYTHON=OFF -DGNA_PORTABLE=ON -DGNA_CUDA=OFF -DGNA_FFTW=OFF
	$(COMPILE) $(RACES) -j $(JOBS)
	OMP_NUM_THREADS=4 TSAN_OPTIONS=allocator_may_return_null=1 \
	$(RACES)/gna_tests --gtest_brief=1 --gtest_filter='-*Fork*'

lint: lint-python lint-format lint-cpp

lint-python: .venv/ready-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/cmake -DSOURCE=$(CURDIR) -DPACKAGE=$(CURDIR)/build/lint/gna -P cmake/link_package.cmake
	MYPYPATH=build/lint $(BIN)/mypy -p gna

lint-format:
	@clang-format --dry-run --Werror $(CPP_FILES)

# A CUDA build lists neither the other backend nor the examples, which borrow their neighbours' flags.
lint-cpp: build-tests
	$(CLANG) -std=c++20 -fpch-instantiate-templates -x c++-header cmake/standard.hpp \
	    -o $(BUILD)/standard.pch
	run-clang-tidy-$(CLANG_VERSION) $(TIDY_FLAGS) -hide-progress -j $(JOBS) \
	    $(addprefix $(CURDIR)/,$(CPP_FOLDERS) $(BUILD)/unity)
	clang-tidy-$(CLANG_VERSION) $(TIDY_FLAGS) cugna/no_*/*.cpp examples/*/*.cpp

format: .venv/ready-lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@clang-format -i $(CPP_FILES)

clean:
	rm -rf build .venv

.venv/ready: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) 'pip>=23.1' 'cmake>=3.25' ninja scikit-build-core pybind11 'cmeel-eigen<4'
	$(INSTALL_SHELL) .
	echo $(CURDIR)/$(BUILD)/python > \
	    "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/gna.pth"
	touch $@

.venv/ready-%: .venv/ready
	$(INSTALL_SHELL) '.[$*]'
	touch $@
