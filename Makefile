# Stackwell's build. Each part keeps its own rules in a build.mk beside its source.

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

# SANITIZE=1 builds everything under ASan and UBSan, into a directory of its own.
ifeq ($(SANITIZE),1)
OUT := build/sanitized
CFLAGS := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else ifeq ($(SANITIZE),fuzz)
OUT := build/fuzz
CC := clang
CFLAGS := -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -w
else
OUT := build
CFLAGS ?= -O2 -g
endif

LANGUAGE := -std=c11 -D_GNU_SOURCE -pthread
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Werror

# UI=0 builds without the dashboard, and so without Node.
UI ?= 1
BUILD_PACKAGES := build $(if $(filter 0,$(UI)),,ui)

# A part may add to these: what `make` builds, what the system tests need (built without sanitizers), the targets that
# run its unit tests, and those that lint it.
PROGRAMS :=
TEST_NEEDS :=
UNIT_RUNS :=
LINT_TARGETS :=

include schema/build.mk
include collector/ui/build.mk
include collector/build.mk
include $(wildcard client/*/build.mk)
include tests/build.mk
include tests/interop/build.mk
include tests/fuzz/build.mk
include tests/bench/build.mk
include tests/replay/build.mk
include tests/simulation/build.mk
include tests/arm64/build.mk
include deploy/build.mk
include tests/lint.mk

# The targets for people. Each installs what it lacks, and only then builds, in a second make that uses every core.
.PHONY: all demo test test-faults test-cluster test-upgrade fuzz test-interop lint clean programs test-hosts test-programs

ifneq ($(filter all demo install deb check-deploy test test-faults soak replay test-cluster test-upgrade test-arm64 fuzz test-interop lint bench bench-release clean,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
ON_ALL_CORES = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

all:
	@deploy/install-packages $(BUILD_PACKAGES)
	@$(MAKE) $(ON_ALL_CORES) programs

demo: all
	@deploy/demo

test:
	@deploy/install-packages $(BUILD_PACKAGES) unit test
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=0 programs test-hosts
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=1 test-programs
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=1 --output-sync=target test-unit
	/usr/bin/python3 -m pytest --numprocesses $$(($(shell nproc) * 2)) --dist loadfile tests/system

test-faults:
	@deploy/install-packages $(BUILD_PACKAGES) unit
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=1 --output-sync=target fault-runs

test-interop:
	@deploy/install-packages $(BUILD_PACKAGES) unit test interop
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=0 programs
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=1 programs build/sanitized/tests/report-findings
	@$(MAKE) --no-print-directory interop-run

test-cluster:
	@deploy/install-packages $(BUILD_PACKAGES) test
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=1 build/sanitized/bin/stackwell
	@deploy/kafka/broker.sh --fetch
	@deploy/s3/server.sh --fetch
	/usr/bin/python3 -m pytest --numprocesses 2 --dist loadfile tests/cluster

# The last release is built from the history, so CI leaves these out.
test-upgrade:
	@deploy/install-packages $(BUILD_PACKAGES) test
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=1 build/sanitized/bin/stackwell $(RELEASE_BINARY)
	@deploy/kafka/broker.sh --fetch
	@deploy/s3/server.sh --fetch
	RELEASE_BINARY=$(RELEASE_BINARY) /usr/bin/python3 -m pytest -rs tests/cluster/test_upgrade.py

# A short run of every target from a fixed seed. FUZZ_SECONDS=300 explores, and FUZZ_TARGETS="pprof chunk" chooses.
FUZZ_SECONDS ?= 0
fuzz:
	@deploy/install-packages build unit fuzz
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=fuzz UI=0 fuzz-programs
	@$(if $(FUZZ_TARGETS),echo $(FUZZ_TARGETS),{ build/fuzz/fuzz --list; build/fuzz/fuzz-client --list; }) | \
		xargs -n 1 -P $(shell nproc) tests/fuzz/run $(FUZZ_SECONDS)

lint:
	@deploy/install-packages $(BUILD_PACKAGES) unit lint
	@$(MAKE) $(ON_ALL_CORES) --keep-going --output-sync=target lint-all

clean:
	rm -rf build

programs: $(OUT)/bin/stackwell $(CLIENT_FILES) $(CLIENT_EXAMPLES) $(PROGRAMS)
	@:

test-hosts: $(CLIENT_TEST_HOSTS) $(if $(filter 1,$(SANITIZE)),,$(TEST_NEEDS))
	@:

test-programs: programs test-hosts $(UNIT_PROGRAMS) $(CLIENT_UNIT_PROGRAMS)
	@:
