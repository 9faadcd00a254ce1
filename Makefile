# Every target installs what it needs on Debian or Ubuntu, system packages included.

PYTHON ?= python3
WERROR ?= OFF
JOBS ?= $(shell nproc)

# .venv runs the default Python. .venv310 runs the oldest supported Python and pandas, and OpenFHE.
BIN := .venv/bin
BIN310 := .venv310/bin
CPP_FILES = $(shell find cpp -name '*.cpp' -o -name '*.hpp')
AT_ONCE = +$(MAKE) --jobs=2 --output-sync --no-print-directory WERROR=ON
PIP = pip install --quiet --no-compile
PYTEST = -m pytest --numprocesses $(JOBS)
TIDY = $(BIN)/run-clang-tidy.py -clang-tidy-binary $(BIN)/clang-tidy -j $(JOBS) -quiet -hide-progress

# Each build folder names the same compiler and flags, so ccache compiles the library once for all.
export CXX
export CMAKE_CXX_COMPILER_LAUNCHER := ccache
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
export CMAKE_GENERATOR := Ninja

# pip compiles no bytecode, so Python has to keep what it compiles on first use.
unexport PYTHONDONTWRITEBYTECODE

# hecache looks for mysqld on the PATH. Coming last, .mysql hides no program of the system.
export PATH := $(PATH):$(CURDIR)/.mysql/bin

# $(call install_editable,environment). The lock lets several terminals share one checkout.
install_editable = flock $(1) $(1)/bin/pip install --quiet --no-build-isolation --editable . \
	-C build-dir=build/$(subst .,,$(1)) -C cmake.define.HECACHE_WERROR=$(WERROR)

# $(call configure_sanitized,sanitizer). Debian 12 and 13 and Ubuntu 24.04 all package Clang 19.
CLANG ?= clang++-19
configure_sanitized = mkdir -p build/$(1) && flock build/$(1) cmake -S . -B build/$(1) \
	--log-level=WARNING -DCMAKE_CXX_COMPILER=$(CLANG) -DHECACHE_SANITIZE=$(1) -DHECACHE_TESTS=ON \
	-DHECACHE_WERROR=$(WERROR)
# $(call build_sanitized,sanitizer,targets)
build_sanitized = flock build/$(1) cmake --build build/$(1) --target $(2)

.PHONY: help demo test lint format bench notebooks dist build build310 clean system servers configure-cpp \
	lint-python lint-cpp test-cpp test-python test-python310 test-notebooks \
	fuzz build-fuzz clang configure-address test-address test-fuzz test-threads test-arm build-macos

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-15s %s\n", $$1, $$2 }' Makefile

demo: build .venv/.has-data ## Encrypt, group, sum and decrypt six million prices, with timings
	$(BIN)/hecache demo

# One build fills ccache for the others, once no package can change the C library's headers any more.
# Then two checks run at a time, since each leaves cores idle in places.
test: ## Lint, types, tests, notebooks and the wheel
	$(AT_ONCE) clang servers $(addprefix .venv/.has-,build lint test dist)
	$(AT_ONCE) build $(addprefix .venv310/.has-,build test notebooks peers openfhe)
	$(AT_ONCE) lint test-cpp test-python test-python310 test-address test-notebooks test-fuzz \
		dist test-threads
	@! [ -f build/thread/skipped ] || cat build/thread/skipped

lint: lint-python lint-cpp ## ruff, mypy, clang-format and clang-tidy

format: .venv/.has-lint ## Rewrite the Python and C++ in the project's style
	$(BIN)/ruff check --select I --fix-only --quiet
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(CPP_FILES)

# The chart needs matplotlib, which comes with the notebooks' packages.
bench: $(if $(filter --chart,$(ARGS)),.venv310/.has-notebooks)
bench: build310 servers .venv310/.has-data .venv310/.has-peers ## Benchmarks against peers; ARGS=--help
	scripts/lattigo.sh
	$(BIN310)/python -m benchmarks $(ARGS)

notebooks: build310 servers .venv310/.has-notebooks .venv310/.has-peers ## Rebuild them; ARGS=silca
	$(BIN310)/python scripts/notebooks.py $(ARGS)

MINUTES ?= 10
fuzz: configure-address build-fuzz ## Fuzz each parser for MINUTES=10; ARGS=keys picks among them
	$(call build_sanitized,address,hecache_fuzz)
	scripts/fuzz.sh $(JOBS) $(MINUTES) $(ARGS)

# The Python fuzzers have an environment of their own, whose core is built under the sanitizers.
build-fuzz: build/fuzz/venv/.ready build/fuzz/libfuzzer.so build/fuzz/asan.so
	flock build/fuzz/venv build/fuzz/venv/bin/$(PIP) --no-build-isolation . \
		-C build-dir=build/address-python -C cmake.define.CMAKE_CXX_COMPILER=$(CLANG) \
		-C cmake.define.HECACHE_SANITIZE=address -C cmake.define.HECACHE_WERROR=$(WERROR)

# atheris' own copy of these two is from an older Clang, and lacks some of the checks.
runtime = $$($(CLANG) -print-file-name=libclang_rt.$(1)-$$(uname -m).$(2))
build/fuzz/libfuzzer.so: | clang
	@mkdir -p $(@D)
	$(CLANG) -shared -o $@ -Wl,--whole-archive $(call runtime,fuzzer_no_main,a) -Wl,--no-whole-archive

build/fuzz/asan.so: | build/fuzz/libfuzzer.so
	ln -sf $(call runtime,asan,so) $@

dist: build .venv/.has-dist ## Make the sdist and a manylinux wheel in dist/, and try the wheel
	scripts/dist.sh -C cmake.define.HECACHE_WERROR=$(WERROR)

build: .venv/.has-build ## Build incrementally and install into .venv, editable
	$(call install_editable,.venv)

build310: .venv310/.has-build ## The same for .venv310
	$(call install_editable,.venv310)

lint-python: .venv/.has-lint build ## ruff and mypy
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Sources are checked in the batches of the sanitized build. The static analyser skips the tests and
# the bindings, since it is over ten times slower on GoogleTest's macros and pybind11's templates.
lint-cpp: .venv/.has-lint configure-address build ## clang-format and clang-tidy
	@$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(TIDY) -p build/address -extra-arg=-UHECACHE_SANITIZE '^(?!.*UnifiedSource_tests)'
	$(TIDY) -p build/address UnifiedSource_tests -checks='-clang-analyzer-*'
	$(TIDY) -p build/venv /Unity/ -checks='-clang-analyzer-*'

test-cpp: configure-cpp ## GoogleTest; ARGS=--gtest_filter=...
	flock build/cpp cmake --build build/cpp
	build/cpp/cpp/hecache_tests --gtest_brief=1 $(ARGS)

test-address: configure-address ## The same under AddressSanitizer and UndefinedBehaviorSanitizer
	$(call build_sanitized,address,hecache_fuzz hecache_tests)
	seq 0 $$(($(JOBS) - 1)) | xargs -P $(JOBS) -I @ env GTEST_SHARD_INDEX=@ \
		GTEST_TOTAL_SHARDS=$(JOBS) build/address/cpp/hecache_tests --gtest_brief=1 $(ARGS)

test-fuzz: configure-address ## A short, seeded pass of each fuzzer
	$(call build_sanitized,address,hecache_fuzz)
	scripts/fuzz.sh $(JOBS) short

test-threads: | clang ## The pools' tests under ThreadSanitizer, if the kernel lets it start
	$(call configure_sanitized,thread)
	$(call build_sanitized,thread,hecache_tests)
	scripts/thread-sanitizer.sh build/thread/cpp/hecache_tests --gtest_brief=1 $(ARGS)

test-arm: | system ## GoogleTest, cross-built for 64-bit Arm, under qemu; not part of `test`
	@scripts/system-packages.sh g++-aarch64-linux-gnu qemu-user
	scripts/arm.sh $(WERROR) $(ARGS)

build-macos: .venv/.has-build .venv/.has-macos | system ## Cross-compile for macOS; not part of `test`
	scripts/macos.sh $(WERROR)

test-python: build servers .venv/.has-test ## pytest on the default Python; ARGS go to pytest
	$(BIN)/python $(PYTEST) $(ARGS)

# Slow schemes and parts that depend little on either version are left to the default Python.
test-python310: build310 .venv310/.has-test .venv310/.has-openfhe ## pytest on 3.10 and pandas 2.2
	$(BIN310)/python $(PYTEST) -m 'not once and not server' $(ARGS)

# With HECACHE_DATA set, nothing is downloaded.
test-notebooks: build310 servers .venv310/.has-notebooks .venv310/.has-peers ## Run them, small
	HECACHE_DATA="$${HECACHE_DATA:-$(CURDIR)/datasets}" $(BIN310)/python scripts/notebooks.py --quick

clean: ## Remove the build folders and environments
	rm -rf build dist .go .mysql .venv .venv310

system:
	@scripts/system-packages.sh

clang: | system
	@[ "$(CLANG)" != clang++-19 ] || scripts/system-packages.sh clang-19 libclang-rt-19-dev llvm-19

servers: | system ## Install MySQL, or else MariaDB, for the SQL tests and benchmarks
	@scripts/mysql.sh

configure-cpp: | system
	@mkdir -p build/cpp
	flock build/cpp cmake -S . -B build/cpp --log-level=WARNING \
		-DHECACHE_TESTS=ON -DHECACHE_WERROR=$(WERROR)

configure-address: | clang
	$(call configure_sanitized,address)

.venv/.ready: | system
	$(PYTHON) -m venv .venv
	$(BIN)/python -m $(PIP) 'pip>=25.1'
	@touch $@

.venv310/.ready: | .venv/.ready
	python=$$(scripts/python.sh 3.10) && "$$python" -m venv .venv310
	$(BIN310)/python -m $(PIP) 'pip>=25.1'
	@touch $@

build/fuzz/venv/.ready: pyproject.toml | .venv/.ready
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/python -m $(PIP) 'pip>=25.1'
	$(@D)/bin/$(PIP) --group build --group fuzz
	@touch $@

# .has-NAME records that the dependency group NAME of pyproject.toml is installed.
.venv/.has-%: pyproject.toml | .venv/.ready
	flock .venv $(BIN)/$(PIP) --group $*
	@touch $@

.venv310/.has-%: pyproject.toml | .venv310/.ready
	flock .venv310 $(BIN310)/$(PIP) --group oldest --group $*
	@touch $@
