# The collector: everything but main() goes into an archive that the unit tests link too.

COLLECTOR_PACKAGES := libmicrohttpd libnghttp2 gnutls rdkafka libprotobuf-c libcurl libdeflate libxxhash libzstd yajl libpcre2-8 \
	libdw libelf libbrotlidec liblzma zlib nettle expat libzip yaml-0.1
COLLECTOR_FLAGS = $(LANGUAGE) -Icollector -isystem $(GENERATED)
COLLECTOR_LIBS = $(shell pkg-config --libs $(COLLECTOR_PACKAGES)) -lunistring -liberty -lbz2 -lm -pthread

COLLECTOR_SOURCES := $(filter-out collector/cli/main.c,$(wildcard collector/*/*.c collector/*/*/*.c))
COLLECTOR_OBJECTS := $(COLLECTOR_SOURCES:%.c=$(OUT)/obj/%.o) $(SCHEMA_SOURCES:$(GENERATED)/%.c=$(OUT)/obj/schema/%.o)
COLLECTOR_ARCHIVE := $(OUT)/obj/collector.a

$(OUT)/obj/collector/%.o: collector/%.c | $(SCHEMA_HEADERS)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(COLLECTOR_FLAGS) $(WARNINGS) $(CFLAGS) -MD -MP -c $< -o $@

$(OUT)/obj/schema/%.o: $(GENERATED)/%.c | $(SCHEMA_HEADERS)
	@mkdir -p $(@D)
	@$(CC) $(COLLECTOR_FLAGS) $(CFLAGS) -c $< -o $@

$(COLLECTOR_ARCHIVE): $(COLLECTOR_OBJECTS) $(UI_OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

# The whole archive, so that two functions of one name are an error and not a choice that the linker makes.
$(OUT)/bin/stackwell: $(OUT)/obj/collector/cli/main.o $(COLLECTOR_ARCHIVE)
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--whole-archive $^ -Wl,--no-whole-archive $(COLLECTOR_LIBS) -o $@

-include $(COLLECTOR_OBJECTS:.o=.d) $(OUT)/obj/collector/cli/main.d
