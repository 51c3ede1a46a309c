# The fuzzer, which SANITIZE=fuzz builds with clang. tests/fuzz/run drives it.

FUZZ_OBJECTS := $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard tests/fuzz/*.c))

$(OUT)/obj/tests/fuzz/%.o: tests/fuzz/%.c | $(SCHEMA_HEADERS)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(COLLECTOR_FLAGS) -Itests/unit $(WARNINGS) $(CFLAGS) -MD -MP -c $< -o $@

$(OUT)/fuzz: $(FUZZ_OBJECTS) $(OUT)/obj/tests/support.a $(COLLECTOR_ARCHIVE)
	@echo "  LD  $@"
	@$(CC) $(CFLAGS) -fsanitize=fuzzer -Wl,--wrap=sw_checksum,--wrap=ZSTD_compressCCtx \
		$(LDFLAGS) $^ $(COLLECTOR_LIBS) -lcmocka -ljansson -o $@

# The C library shares names with the collector, so its targets are a program of their own.
$(OUT)/fuzz-client: $(OUT)/obj/client/c/tests/fuzz.o $(CLIENT_OBJECTS)
	@echo "  LD  $@"
	@$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(CLIENT_LIBS) -o $@

# Small ELF files, named for what tells them apart.
ELF_SEED_gcc := gcc -gdwarf-5
ELF_SEED_gcc-dwarf-2 := gcc -gdwarf-2 -fno-asynchronous-unwind-tables
ELF_SEED_gcc-zlib := gcc -gdwarf-4 -gz
ELF_SEED_gcc-zstd := gcc -g -Wl,--compress-debug-sections=zstd
ELF_SEED_clang := clang -gdwarf-5 -ffunction-sections
ELF_SEED_stripped := gcc -s
ELF_SEEDS := $(patsubst ELF_SEED_%,$(OUT)/seeds/elf/%,$(filter ELF_SEED_%,$(.VARIABLES)))

$(OUT)/seeds/elf/%: tests/fuzz/seeds/library.c
	@mkdir -p $(@D)
	@$(ELF_SEED_$*) -O2 -fPIC -shared -nostdlib -Wl,--build-id,-z,noseparate-code,-z,norelro $< -o $@

.PHONY: fuzz-programs
fuzz-programs: $(OUT)/fuzz $(OUT)/fuzz-client $(ELF_SEEDS)
	@:

build/lint/tests/fuzz/%.tidy: TIDY_FLAGS = $(COLLECTOR_FLAGS) -Itests/unit

-include $(FUZZ_OBJECTS:.o=.d)
