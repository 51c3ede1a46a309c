# The fuzzer, which SANITIZE=fuzz builds with clang. tests/fuzz/run drives it.

FUZZ_OBJECTS := $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard tests/fuzz/*.c))

$(OUT)/obj/tests/fuzz/%.o: tests/fuzz/%.c | $(SCHEMA_HEADERS)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(COLLECTOR_FLAGS) -Itests/unit $(WARNINGS) $(CFLAGS) -MD -MP -c $< -o $@

$(OUT)/fuzz: $(FUZZ_OBJECTS) $(OUT)/obj/tests/support.a $(COLLECTOR_ARCHIVE)
	@echo "  LD  $@"
	@$(CC) $(CFLAGS) -fsanitize=fuzzer -Wl,--wrap=sw_checksum,--wrap=ZSTD_compressCCtx \
		-Wl,--wrap=sw_request_crash_walks $(LDFLAGS) $^ $(COLLECTOR_LIBS) -lcmocka -ljansson -o $@

build/lint/tests/fuzz/%.tidy: TIDY_FLAGS = $(COLLECTOR_FLAGS) -Itests/unit

-include $(FUZZ_OBJECTS:.o=.d)
