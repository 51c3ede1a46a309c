# The benchmark: docs/performance.md. BENCH holds options for tests/bench/run.py, which also reads PEER_URL and PEER_PID.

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

.PHONY: bench soak
soak:
	@deploy/install-packages $(BUILD_PACKAGES)
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=0 build/bin/stackwell
	@/usr/bin/python3 -B tests/bench/soak.py $(SOAK)

bench:
	@deploy/install-packages build ui
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=0 build/bin/stackwell build/tests/stackwell-load $(CLIENT_BENCH_NEEDS) $(JS_PACKAGE)
	@/usr/bin/python3 -B tests/bench/run.py $(BENCH)

-include $(LOAD_OBJECTS:.o=.d)
