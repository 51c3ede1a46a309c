# Stackwell's build. Each part keeps its own rules in a build.mk beside its source.

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

# SANITIZE=1 builds everything under ASan and UBSan, into a directory of its own.
ifeq ($(SANITIZE),1)
OUT := build/sanitized
CFLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
OUT := build
CFLAGS ?= -O2 -g
endif

LANGUAGE := -std=c11 -D_GNU_SOURCE -pthread
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Werror

include schema/build.mk
include collector/build.mk
include tests/build.mk

.PHONY: all clean
all: $(OUT)/bin/stackwell

clean:
	rm -rf build
