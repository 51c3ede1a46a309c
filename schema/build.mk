# protobuf-c code for every schema, generated at build time and never committed.

GENERATED := build/generated
SCHEMA_SOURCES := $(patsubst schema/%.proto,$(GENERATED)/%.pb-c.c,$(wildcard schema/*.proto))
SCHEMA_HEADERS := $(SCHEMA_SOURCES:.c=.h)

$(GENERATED)/%.pb-c.c $(GENERATED)/%.pb-c.h: schema/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=schema --c_out=$(GENERATED) $<
