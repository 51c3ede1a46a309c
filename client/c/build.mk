# libstackwell, its example and its tests. It shares the schema with the collector, and nothing else.
# $(OUT)/include and $(OUT)/lib are laid out as they are installed.

CLIENT_FLAGS = $(LANGUAGE) -Iclient/c/include -Iclient/c/src -isystem $(GENERATED)
# libcurl is loaded at run time.
CLIENT_LIBS := -lzstd -lprotobuf-c -lyajl -ldl -lm -pthread
CLIENT_VERSION := $(shell sed -n 's/^.define SW_VERSION "\(.*\)"/\1/p' client/c/include/stackwell.h)
CLIENT_SONAME := libstackwell.so.0

CLIENT_SOURCES := $(wildcard client/c/src/*.c client/c/src/*/*.c)
CLIENT_OBJECTS := $(CLIENT_SOURCES:%.c=$(OUT)/obj/%.o) $(OUT)/obj/client/c/recording.pb-c.o
CLIENT_FILES := $(addprefix $(OUT)/lib/,libstackwell.a libstackwell.so pkgconfig/stackwell.pc) $(OUT)/include/stackwell.h
CLIENT_EXAMPLES := $(patsubst client/c/examples/%.c,$(OUT)/examples/%,$(wildcard client/c/examples/*.c))

# -fno-plt binds calls when the library is loaded, so the signal handler never enters the dynamic linker.
CLIENT_CODE := -fPIC -fno-plt -fvisibility=hidden

$(OUT)/obj/client/c/%.o: client/c/%.c | $(SCHEMA_HEADERS)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(CLIENT_FLAGS) $(CLIENT_CODE) $(WARNINGS) $(CFLAGS) -MD -MP -c $< -o $@

$(OUT)/obj/client/c/recording.pb-c.o: $(GENERATED)/recording.pb-c.c | $(SCHEMA_HEADERS)
	@mkdir -p $(@D)
	@$(CC) $(CLIENT_FLAGS) $(CLIENT_CODE) $(CFLAGS) -c $< -o $@

# One object, so that the names which the library's files share can be made local to it.
$(OUT)/lib/libstackwell.a: $(CLIENT_OBJECTS)
	@mkdir -p $(@D)
	@echo "  AR  $@"
	@$(LD) -r $^ -o $(OUT)/obj/client/c/stackwell.o
	@objcopy --localize-hidden $(OUT)/obj/client/c/stackwell.o
	@rm -f $@
	@$(AR) qcs $@ $(OUT)/obj/client/c/stackwell.o

# nodelete: the signal handler stays installed after dlclose.
$(OUT)/lib/libstackwell.so: $(CLIENT_OBJECTS) client/c/exports.map
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(CC) -shared $(CFLAGS) $(LDFLAGS) -Wl,-soname,$(CLIENT_SONAME),-z,nodelete,-z,defs \
		-Wl,--version-script=client/c/exports.map $(CLIENT_OBJECTS) $(CLIENT_LIBS) -o $(@D)/$(CLIENT_SONAME)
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
	@$(CC) $(CFLAGS) $(LDFLAGS) $< -L$(OUT)/lib -Wl,-rpath,'$$ORIGIN/../../lib' -lstackwell -pthread -o $@

$(OUT)/tests/client/plugin.so: $(OUT)/obj/client/c/tests/plugin.o
	@mkdir -p $(@D)
	@$(CC) -shared $(CFLAGS) $(LDFLAGS) $< -o $@

-include $(CLIENT_OBJECTS:.o=.d) $(wildcard $(OUT)/obj/client/c/tests/*.d)
