# The replay that measures watching: docs/internals/watching.md. REPLAY holds its seed and sizes.

REPLAY_OBJECTS := $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard tests/replay/*.c))
REPLAY_PROGRAM := $(OUT)/tests/stackwell-replay
REPLAY ?= 1000000 100 100 10
REPLAY_PROFILES ?= $(or $(wildcard ../shared/corpus/fleet/*/),tests/replay/profiles)

$(OUT)/obj/tests/replay/%.o: tests/replay/%.c | $(SCHEMA_HEADERS)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(COLLECTOR_FLAGS) $(WARNINGS) $(CFLAGS) -MD -MP -c $< -o $@

$(REPLAY_PROGRAM): $(REPLAY_OBJECTS) $(OUT)/obj/tests/support.a $(COLLECTOR_ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(COLLECTOR_LIBS) -lcmocka -o $@

test-programs: $(REPLAY_PROGRAM)

.PHONY: replay
replay:
	@deploy/install-packages $(BUILD_PACKAGES) unit
	@$(MAKE) $(ON_ALL_CORES) SANITIZE=0 build/tests/stackwell-replay
	@build/tests/stackwell-replay $(REPLAY) $(REPLAY_PROFILES)

-include $(REPLAY_OBJECTS:.o=.d)
