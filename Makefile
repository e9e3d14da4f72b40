# Building needs Rust, a C compiler and make. `test`, `lint`, `bench` and `kernels` need more: .ci/run lists it.
#
#   all         the libraries in build/lib and the examples in build/examples
#   demo        build and run the demo
#   test        every test; SIMSHEAF_DATA names the public data, SIMSHEAF_REQUIRE the backends that must be present
#   bench       time the workloads beside their peers; `make bench ARGS=--help` lists the options
#   header      regenerate include/simsheaf.h, the Python bindings from it, and the baseline of the API
#   lint        formatting, clippy, clang-tidy, ruff and mypy
#   kernels     regenerate cuda/generated
#   gpu-bundle  pack build/gpu-bundle, which runs on a GPU host that has no Rust
#   install     libraries, headers, and pkg-config and CMake files; takes PREFIX, DESTDIR, LIBDIR and INCLUDEDIR
#   uninstall   remove those, given the same variables
#   clean       remove everything built

BUILD ?= build
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
CARGO ?= cargo
PYTHON ?= python3
MPICC ?= mpicc
STRIP ?= strip
CFLAGS ?= -O2

LINT_PACKAGES := ruff==0.17.8 mypy==2.5.0 numpy==2.4.6
KERNEL_PACKAGES := nvidia-cuda-nvrtc-cu12==12.8.93 nvidia-cuda-nvcc-cu12==12.8.93
BENCH_PACKAGES := numpy scipy faiss-cpu

# Cargo and the Python tests run in other folders.
ifneq ($(SIMSHEAF_DATA),)
override SIMSHEAF_DATA := $(abspath $(SIMSHEAF_DATA))
export SIMSHEAF_DATA
endif
export SIMSHEAF_BUILD := $(abspath $(BUILD))

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
SONAME := libsimsheaf.so.$(firstword $(subst ., ,$(VERSION)))
HEADER := include/simsheaf.h
CPP_SOURCES := include/simsheaf.hpp $(wildcard include/simsheaf/*.hpp tests/cpp/*)
GENERATED_HEADER := $(BUILD)/generated/simsheaf.h
ARCHIVE := $(BUILD)/generated/libsimsheaf.a
SHARED := $(BUILD)/lib/libsimsheaf.so
STATIC := $(BUILD)/lib/libsimsheaf.a
COMMON := $(wildcard examples-c/common/*.c)
# Some systems have the compiler without its header.
HAVE_MPI = $(shell $(MPICC) -E -include mpi.h -x c /dev/null >/dev/null 2>&1 && echo yes)
MPI_EXAMPLE := $(BUILD)/examples/mpi_search
EXAMPLES := $(filter-out $(MPI_EXAMPLE),$(patsubst examples-c/%.c,$(BUILD)/examples/%,$(wildcard examples-c/*.c)))
HOST_TESTS := $(patsubst tests/host/%.c,$(BUILD)/tests/%,$(wildcard tests/host/*.c))
SOURCE_TREE_TESTS := tests/source_tree.py tests/test_header.py tests/test_install.py tests/test_libraries.py tests/test_python.py
SOURCE_TREE_TESTS += tests/test_wrapper.py tests/test_sanitizers.py tests/test_frozen.py tests/test_sanitize_script.py
SOURCE_TREE_TESTS += tests/test_unshared_kernels.py
COMPILED_BY := $(BUILD)/generated/compile-command
BUNDLE := $(BUILD)/gpu-bundle

COMPILE = $(CC) -std=c11 -Wall -Wextra $(WERROR) -Iinclude $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)
ARTIFACTS = CARGO='$(CARGO)' sh scripts/artifacts.sh
INSTALLER = BUILD='$(BUILD)' VERSION='$(VERSION)' DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' LIBDIR='$(LIBDIR)' \
	INCLUDEDIR='$(INCLUDEDIR)' sh packaging/install.sh
# $(call venv,NAME,PACKAGES) readies $(BUILD)/venv/NAME.
venv = PYTHON='$(PYTHON)' sh scripts/venv.sh $(BUILD)/venv/$(1) $(2)

.PHONY: all library examples host-tests demo header check-header test lint lint-cpp kernels bench gpu-bundle
.PHONY: test-programs test-rust test-python install uninstall clean always
.DELETE_ON_ERROR:

all: $(STATIC) examples

library:
	@$(ARTIFACTS) library $(SHARED) $(ARCHIVE) $(GENERATED_HEADER)
	@ln -sf libsimsheaf.so $(BUILD)/lib/$(SONAME)

$(ARCHIVE): library ;

$(STATIC): $(ARCHIVE) packaging/seal.sh
	sh packaging/seal.sh $< $@

examples: library $(EXAMPLES) $(if $(HAVE_MPI),$(MPI_EXAMPLE))

$(MPI_EXAMPLE): private override CC = $(MPICC)

host-tests: $(HOST_TESTS)

# Rewritten only when the command changes, so that programs built without -Werror do not pass for checked ones.
$(COMPILED_BY): always
	@mkdir -p $(@D)
	@echo '$(COMPILE)' | cmp -s - $@ || echo '$(COMPILE)' >$@

$(BUILD)/examples/%: examples-c/%.c $(COMMON) $(wildcard examples-c/common/*.h) $(HEADER) $(COMPILED_BY) | library
	@mkdir -p $(@D)
	$(COMPILE) -o $@ $< $(COMMON) -L$(BUILD)/lib -Wl,-rpath,'$$ORIGIN/../lib' -lsimsheaf -lpthread -lm

# These load the library themselves.
$(BUILD)/examples/dlopen: examples-c/dlopen.c $(HEADER) $(COMPILED_BY) | library
	@mkdir -p $(@D)
	$(COMPILE) -o $@ $< -Wl,-rpath,'$$ORIGIN/../lib' -ldl

$(BUILD)/tests/%: tests/host/%.c $(wildcard tests/host/*.h) $(HEADER) $(COMPILED_BY)
	@mkdir -p $(@D)
	$(COMPILE) -o $@ $< -ldl -lpthread -lm

demo: library $(BUILD)/examples/demo
	$(BUILD)/examples/demo $(ARGS)

header: library
	cp $(GENERATED_HEADER) $(HEADER)
	$(PYTHON) scripts/build_bindings.py
	$(PYTHON) scripts/baseline.py

check-header: library
	@diff -u $(HEADER) $(GENERATED_HEADER) || { echo '$(HEADER) is stale: run `make header`' >&2; exit 1; }
	@$(PYTHON) scripts/build_bindings.py --check

test: test-rust test-python

# Not for a plain build, which a newer compiler's warning must not stop.
test-programs: WERROR = -Werror
test-programs: check-header all host-tests

test-rust: test-programs
	MAKEFLAGS= $(CARGO) test --release

test-python: test-programs
	MAKEFLAGS= $(PYTHON) -m unittest discover -v -s tests -p 'test_*.py'

lint-cpp:
	clang-format --dry-run --Werror $(CPP_SOURCES)
	clang-tidy --quiet include/simsheaf.hpp -- -x c++ -std=c++17

lint: lint-cpp
	$(CARGO) fmt --check
	$(CARGO) clippy --all-targets -- -D warnings
	@$(call venv,lint,$(LINT_PACKAGES))
	$(BUILD)/venv/lint/bin/ruff check
	$(BUILD)/venv/lint/bin/ruff format --check
	$(BUILD)/venv/lint/bin/mypy --strict benches scripts python/simsheaf python/tests

kernels:
	@$(call venv,kernels,$(KERNEL_PACKAGES))
	$(BUILD)/venv/kernels/bin/python scripts/build_kernels.py

# A Python that has the packages is used as it is, so that a GPU host's own PyTorch is the peer.
bench: library
	@python='$(PYTHON)'; \
	if ! $(PYTHON) -m benches.have_peers; then \
		$(call venv,bench,$(BENCH_PACKAGES)) || exit; python=$(BUILD)/venv/bench/bin/python; \
	fi; \
	$$python -m benches $(ARGS)

gpu-bundle: examples host-tests
	rm -rf $(BUNDLE)
	mkdir -p $(BUNDLE)/lib $(BUNDLE)/examples $(BUNDLE)/tests $(BUNDLE)/benches
	$(ARTIFACTS) tests $(BUNDLE)/tests/unit $(BUNDLE)/tests/suite
	cp -P $(SHARED) $(BUILD)/lib/$(SONAME) $(BUNDLE)/lib
	$(if $(EXAMPLES),cp $(EXAMPLES) $(BUNDLE)/examples)
	$(if $(HOST_TESTS),cp $(HOST_TESTS) $(BUNDLE)/tests)
	find $(BUNDLE) -type f -exec $(STRIP) {} +
	for file in $(filter-out $(SOURCE_TREE_TESTS),$(wildcard tests/*.py)); do cp $$file $(BUNDLE)/tests || exit; done
	cp benches/*.py $(BUNDLE)/benches
	cp --parents $(HEADER) python/simsheaf/*.py python/tests/*.py docs/python.md docs/from-faiss.md docs/file-format.md $(BUNDLE)
	cp scripts/sanitize.py $(BUNDLE)
	$(PYTHON) scripts/unshared_kernels.py cuda/generated/*.ptx > $(BUNDLE)/tests/unshared-kernels.txt
	install -m 755 scripts/run_bundle.sh $(BUNDLE)/run
	$(if $(SIMSHEAF_DATA),cp -RL '$(SIMSHEAF_DATA)' $(BUNDLE)/data && chmod -R u+w $(BUNDLE)/data)
	@du -sh $(BUNDLE)

# Under sudo cargo is seldom on the PATH. What `make` has built is then installed as it is.
install: $(if $(shell command -v $(firstword $(CARGO))),$(STATIC))
	@$(INSTALLER) install

uninstall:
	@$(INSTALLER) uninstall

clean:
	rm -rf $(BUILD)
	$(CARGO) clean
