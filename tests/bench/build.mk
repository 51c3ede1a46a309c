# The benchmark: docs/internals/performance.md. BENCH holds options for tests/bench/run.py,
# which also reads PEER_URL and PEER_PID.

LOAD_OBJECTS := $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard tests/bench/load/*.c))
LOAD_PROGRAM := $(OUT)/tests/stackwell-load

$(OUT)/obj/tests/bench/%.o: tests/bench/%.c | $(SCHEMA_HEADERS)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(COLLECTOR_FLAGS) $(WARNINGS) $(CFLAGS) -MD -MP -c $< -o $@

$(LOAD_PROGRAM): $(LOAD_OBJECTS) $(COLLECTOR_ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(COLLECTOR_LIBS) -o $@

# The programs that measure libstackwell. The busy one gets it by preloading.
CLIENT_BENCH_NEEDS := $(addprefix $(OUT)/,tests/bench-busy tests/bench-spans lib/libstackwell.so examples/workshop)

$(OUT)/tests/bench-spans: BENCH_LIBS = -L$(OUT)/lib -Wl,-rpath,'$$ORIGIN/../lib' -lstackwell
$(OUT)/tests/bench-%: tests/bench/client/%.c tests/bench/client/clock.h $(OUT)/lib/libstackwell.so
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(CLIENT_FLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $< $(BENCH_LIBS) -o $@

build/lint/tests/bench/client/%.tidy: TIDY_FLAGS = $(CLIENT_FLAGS)

test-programs: $(LOAD_PROGRAM)
test-hosts: $(CLIENT_BENCH_NEEDS)

# The last release, which the benchmark holds this build against. It is built once, from the history.
RELEASE_COMMIT := acbae72b304227df402d4bf842226bba036cbfbd
RELEASE_BINARY := build/release/stackwell-$(RELEASE_COMMIT)
RELEASE_SOURCE := build/release/source

$(RELEASE_BINARY):
	@if git cat-file -e $(RELEASE_COMMIT) 2>/dev/null; then \
		echo "  RELEASE  $(RELEASE_COMMIT)" && rm -rf $(RELEASE_SOURCE) && mkdir -p $(RELEASE_SOURCE) && \
		git archive $(RELEASE_COMMIT) | tar -x -C $(RELEASE_SOURCE) && \
		$(MAKE) --silent -C $(RELEASE_SOURCE) SANITIZE=0 UI=0 build/bin/stackwell >/dev/null && \
		mv $(RELEASE_SOURCE)/build/bin/stackwell $@ && rm -rf $(RELEASE_SOURCE); \
	else \
		echo "The release cannot be built, so nothing is compared with it: commit $(RELEASE_COMMIT) is not here."; \
		echo "A tarball has no history, and a shallow clone gets it with: git fetch --unshallow"; \
	fi

BENCH_NEEDS := build/bin/stackwell build/tests/stackwell-load $(RELEASE_BINARY)
RUN_BENCH := /usr/bin/python3 -B tests/bench/run.py --release-binary $(RELEASE_BINARY)

.PHONY: bench bench-release soak
soak:
	@deploy/install-packages $(BUILD_PACKAGES) soak
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=0 build/bin/stackwell
	@/usr/bin/python3 -B tests/bench/soak.py $(SOAK)

bench:
	@deploy/install-packages build ui python bench
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=0 $(BENCH_NEEDS) $(CLIENT_BENCH_NEEDS) $(JS_BENCH_NEEDS) $(PYTHON_BENCH_NEEDS) \
		build/tests/report-findings build/browser/installed
	@$(RUN_BENCH) $(BENCH)

# Only the comparison with the release, which takes a few minutes.
bench-release:
	@deploy/install-packages $(BUILD_PACKAGES)
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=0 $(BENCH_NEEDS)
	@$(RUN_BENCH) release $(BENCH)

-include $(LOAD_OBJECTS:.o=.d)
