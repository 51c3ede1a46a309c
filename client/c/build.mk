# libstackwell, its example and its tests. It shares the schema with the collector, and nothing else.
# $(OUT)/include and $(OUT)/lib are laid out as they are installed.

CLIENT_FLAGS = $(LANGUAGE) -Iclient/c/include -Iclient/c/src -isystem $(GENERATED)
# libcurl is loaded at run time, and by the shared library the codecs are too.
CLIENT_SYSTEM_LIBS := -ldl -lm -pthread
CLIENT_LIBS := -lzstd -lprotobuf-c -lyajl $(CLIENT_SYSTEM_LIBS)
CLIENT_VERSION := $(shell sed -n 's/^.define SW_VERSION "\(.*\)"/\1/p' client/c/include/stackwell.h)
CLIENT_SONAME := libstackwell.so.0
OBJCOPY ?= objcopy

CLIENT_SOURCES := $(wildcard client/c/src/*.c client/c/src/*/*.c)
CLIENT_ALL_OBJECTS := $(CLIENT_SOURCES:%.c=$(OUT)/obj/%.o) $(addprefix $(OUT)/obj/client/c/,recording.pb-c.o demanglers.o)
CLIENT_OBJECTS := $(filter-out %/codecs_loaded.o,$(CLIENT_ALL_OBJECTS))
CLIENT_SHARED_OBJECTS := $(filter-out %/codecs_linked.o,$(CLIENT_ALL_OBJECTS))
CLIENT_FILES := $(addprefix $(OUT)/lib/,libstackwell.a libstackwell.so pkgconfig/stackwell.pc) $(OUT)/include/stackwell.h
CLIENT_EXAMPLES := $(patsubst client/c/examples/%.c,$(OUT)/examples/%,$(wildcard client/c/examples/*.c))

# -fno-plt binds calls when the library is loaded, so the signal handler never enters the dynamic linker.
# -fdata-sections lets layout.ld place each variable.
CLIENT_CODE := -fPIC -fno-plt -fvisibility=hidden -fdata-sections

$(OUT)/obj/client/c/%.o: client/c/%.c | $(SCHEMA_HEADERS)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(CLIENT_FLAGS) $(CLIENT_CODE) $(WARNINGS) $(CFLAGS) -MD -MP -c $< -o $@

# Its hooks must end in jumps.
$(OUT)/obj/client/c/src/preload/loader_hooks.o: override CFLAGS += -O2 -fno-sanitize=all

$(OUT)/obj/client/c/recording.pb-c.o: $(GENERATED)/recording.pb-c.c | $(SCHEMA_HEADERS)
	@mkdir -p $(@D)
	@$(CC) $(CLIENT_FLAGS) $(CLIENT_CODE) $(CFLAGS) -c $< -o $@

# libiberty's two demanglers, with its other names hidden from a host that may have its own copy.
DEMANGLERS := cplus_demangle_v3_callback rust_demangle_callback
$(OUT)/obj/client/c/demanglers.o:
	@mkdir -p $(@D)
	@$(CC) -r -nostdlib $(DEMANGLERS:%=-u %) -liberty -o $@
	@$(OBJCOPY) $(DEMANGLERS:%=--keep-global-symbol=%) $@

# One object, so that the names which the library's files share can be made local to it.
$(OUT)/lib/libstackwell.a: $(CLIENT_OBJECTS)
	@mkdir -p $(@D)
	@echo "  AR  $@"
	@$(LD) -r $^ -o $(OUT)/obj/client/c/stackwell.o
	@$(OBJCOPY) --localize-hidden $(DEMANGLERS:%=--localize-symbol=%) $(OUT)/obj/client/c/stackwell.o
	@rm -f $@
	@$(AR) qcs $@ $(OUT)/obj/client/c/stackwell.o

# nodelete: the signal handler stays installed after dlclose. The entry point is for supervise/detached.h.
# The library has no _fini worth a page fault in each child.
$(OUT)/lib/libstackwell.so: $(CLIENT_SHARED_OBJECTS) client/c/exports.map client/c/layout.ld
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(CC) -shared $(CFLAGS) $(LDFLAGS) -Wl,-soname,$(CLIENT_SONAME),-z,nodelete,-z,defs,-e,sw_detached_main \
		-Wl,--version-script=client/c/exports.map,-T,client/c/layout.ld,-fini,none,--as-needed \
		$(CLIENT_SHARED_OBJECTS) $(CLIENT_SYSTEM_LIBS) -o $(@D)/$(CLIENT_SONAME)
	@ln -sf $(CLIENT_SONAME) $@

$(OUT)/lib/pkgconfig/stackwell.pc: client/c/stackwell.pc.in client/c/include/stackwell.h
	@mkdir -p $(@D)
	@sed 's/@VERSION@/$(CLIENT_VERSION)/' $< >$@

$(OUT)/include/stackwell.h: client/c/include/stackwell.h
	@install -D -m 644 $< $@

$(OUT)/examples/%: client/c/examples/%.c $(OUT)/lib/libstackwell.a $(OUT)/include/stackwell.h
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(LANGUAGE) -I$(OUT)/include $(WARNINGS) $(CFLAGS) $(LDFLAGS) $< $(OUT)/lib/libstackwell.a $(CLIENT_LIBS) -o $@

# Each client/c/tests/test_NAME.c is one cmocka program, linked with the library's insides. Each host_NAME.c is a
# program that the system tests profile, and plugin.c a library that they load.
CLIENT_UNIT_PROGRAMS := $(patsubst client/c/tests/%.c,$(OUT)/tests/client/%,$(wildcard client/c/tests/test_*.c))
CLIENT_TEST_HOSTS := $(patsubst client/c/tests/%.c,$(OUT)/tests/client/%,$(wildcard client/c/tests/host_*.c)) \
	$(OUT)/tests/client/plugin.so

$(OUT)/obj/client/c/tests/%.o: CLIENT_CODE := -fPIC -fomit-frame-pointer

$(OUT)/tests/client/test_%: $(OUT)/obj/client/c/tests/test_%.o $(CLIENT_OBJECTS)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(CLIENT_LIBS) -lcmocka -o $@

$(OUT)/tests/client/host_%: $(OUT)/obj/client/c/tests/host_%.o $(OUT)/lib/libstackwell.so
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $< -L$(OUT)/lib -Wl,-rpath,'$$ORIGIN/../../lib' -lstackwell -pthread \
		$(if $(wildcard client/c/tests/host_$*.cc),-lstdc++) -o $@

# These know nothing of the library, for `stackwell run`.
CLIENT_PLAIN_HOSTS := $(addprefix $(OUT)/tests/client/,unmodified forking faulting)
TEST_NEEDS += $(CLIENT_PLAIN_HOSTS)
$(CLIENT_PLAIN_HOSTS): $(OUT)/tests/client/%: $(OUT)/obj/client/c/tests/%.o
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $< -pthread -o $@

$(OUT)/obj/client/c/tests/faulting.o: client/c/tests/host_faults.c client/c/tests/faults.h client/c/tests/host.h
	@mkdir -p $(@D)
	@$(CC) $(CLIENT_FLAGS) $(CLIENT_CODE) $(WARNINGS) $(CFLAGS) -DUNMODIFIED -c $< -o $@

TEST_NEEDS += $(patsubst client/c/tests/%.cc,$(OUT)/tests/client/%,$(wildcard client/c/tests/host_*.cc))
$(OUT)/obj/client/c/tests/%.o: client/c/tests/%.cc
	@mkdir -p $(@D)
	@echo "  CXX $<"
	@$(CXX) -std=c++11 -Iclient/c/include -Wall -Wextra -Werror $(CFLAGS) -MD -MP -c $< -o $@

$(OUT)/tests/client/plugin.so: $(OUT)/obj/client/c/tests/plugin.o
	@mkdir -p $(@D)
	@$(CC) -shared $(CFLAGS) $(LDFLAGS) $< -o $@

# The same tests and hosts under ThreadSanitizer, which cannot share a build with the other sanitizers.
.PHONY: client-tsan client-tsan-units
TEST_NEEDS += client-tsan
UNIT_RUNS += client-tsan-units
TSAN_MAKE = $(MAKE) --no-print-directory SANITIZE=0 OUT=build/tsan CFLAGS='-O1 -g -fsanitize=thread'
TSAN_UNITS := $(addprefix build/tsan/tests/client/test_,uploader ring)
TSAN_HOSTS := $(addprefix build/tsan/tests/client/,host_lifecycle)

client-tsan: | $(SCHEMA_HEADERS)
	@$(TSAN_MAKE) $(TSAN_UNITS) $(TSAN_HOSTS)

client-tsan-units: client-tsan
	@$(TSAN_MAKE) $(TSAN_UNITS:=.run)

-include $(CLIENT_ALL_OBJECTS:.o=.d) $(wildcard $(OUT)/obj/client/c/tests/*.d)
