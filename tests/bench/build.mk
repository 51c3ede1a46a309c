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

test-programs: $(LOAD_PROGRAM)

.PHONY: bench
bench:
	@deploy/install-packages build
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=0 build/bin/stackwell build/tests/stackwell-load
	@/usr/bin/python3 -B tests/bench/run.py $(BENCH)

-include $(LOAD_OBJECTS:.o=.d)
