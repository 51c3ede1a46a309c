# make test-arm64: cross-builds into build/arm64, without sanitizers, and runs the tests under qemu-user.

ARM64 := build/arm64
ARM64_ROOT := $(CURDIR)/$(ARM64)/root
ARM64_PACKAGES = $(shell awk '$$1 ~ /^(build|unit)$$/ && $$2 ~ /-dev$$/ { print $$2 }' deploy/packages.txt) libpython3-dev
ARM64_TOOLS := aarch64-linux-gnu-

# Signed return addresses, as Fedora, Ubuntu and later Debians build everything.
ARM64_MAKE = PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig \
	PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) $(MAKE) SANITIZE=0 UI=0 OUT=$(ARM64) CFLAGS='-O1 -mbranch-protection=standard' \
	CC='$(ARM64_TOOLS)gcc --sysroot=$(ARM64_ROOT)' CXX='$(ARM64_TOOLS)g++ --sysroot=$(ARM64_ROOT)' \
	AR=$(ARM64_TOOLS)ar LD=$(ARM64_TOOLS)ld OBJCOPY=$(ARM64_TOOLS)objcopy EMULATOR=tests/arm64/emulate

$(ARM64)/fetched: tests/arm64/fetch-root deploy/packages.txt
	@echo "  DEB  $(ARM64)/root"
	@$< $(@D) $(ARM64_PACKAGES)
	@touch $@

.PHONY: test-arm64 arm64-programs arm64-units arm64-python
test-arm64:
	@deploy/install-packages build test arm64
	@$(MAKE) --no-print-directory $(ARM64)/fetched
	@+$(ARM64_MAKE) $(ON_ALL_CORES) --output-sync=target arm64-programs arm64-python arm64-units
	@+for size in 16384 65536; do QEMU_PAGESIZE=$$size $(ARM64_MAKE) --no-print-directory $(ARM64_PAGED_RUNS) || exit; done
	STACKWELL_BUILD=$(ARM64)/emulated STACKWELL_BINARY=$(ARM64)/emulated/bin/stackwell \
		/usr/bin/python3 -m pytest --numprocesses $(shell nproc) --dist loadfile $(ARM64_TESTS)

ARM64_PAGED_RUNS := $(patsubst %,$(ARM64)/tests/client/test_%.run,walk sampler outbox)
ARM64_TESTS ?= $(shell sed 's/#.*//' tests/arm64/system-tests.txt)

# The rest is for the make that ARM64_MAKE starts.

# The library's stacks depend on tail calls, so it is built as it is shipped.
$(ARM64)/obj/client/c/src/%.o: override CFLAGS += -O2

arm64-units: $(addsuffix .run,$(filter-out %_faults,$(UNIT_PROGRAMS)) $(CLIENT_UNIT_PROGRAMS))

# emulated/ is laid out as a build is, with a script in the place of each program.
ARM64_PROGRAMS := $(OUT)/bin/stackwell $(CLIENT_EXAMPLES) $(filter-out %.so,$(CLIENT_TEST_HOSTS)) \
	$(CLIENT_PLAIN_HOSTS) $(OUT)/tests/client/host_throwing $(OUT)/tests/run-go
arm64-programs: $(ARM64_PROGRAMS:$(OUT)/%=$(OUT)/emulated/%) $(CLIENT_FILES) $(OUT)/tests/client/plugin.so
	@ln -sfr $(OUT)/lib $(OUT)/include $(OUT)/emulated
	@ln -sfr $(OUT)/tests/client/plugin.so $(OUT)/emulated/tests/client

$(OUT)/emulated/%: $(OUT)/%
	@mkdir -p $(@D)
	@printf '#!/bin/sh\nexec "%s" -0 "$$0" "%s" "$$@"\n' $(abspath $(EMULATOR) $<) >$@
	@chmod +x $@

$(ARM64)/tests/run-go: tests/interop/run-go/main.go
	@echo "  GO  $@"
	@CGO_ENABLED=1 GOARCH=arm64 CC=$(ARM64_TOOLS)gcc \
		tests/interop/recent-go -C $(<D) build -ldflags='-s -w' -buildvcs=false -o $(CURDIR)/$@ .

arm64-python:
	@$(CC) -std=c11 -isystem $(ARM64_ROOT)/usr/include/python3.11 $(WARNINGS) $(CFLAGS) -shared -fPIC \
		client/python/native/*.c -o $(OUT)/python-extension.so
