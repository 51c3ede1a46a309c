# Linters. clang-tidy leaves a stamp for each file, and looks again when it or a header that it includes changes.

C_FILES := $(sort $(shell find collector client tests -name '*.[ch]' -not -path '*/node_modules/*' 2>/dev/null))
SHELL_SCRIPTS = $(shell grep -rlE -m1 --exclude-dir=node_modules '^.!/.*\b(ba)?sh$$' .ci deploy tests)
TIDY_STAMPS := $(patsubst %.c,build/lint/%.tidy,$(filter %.c,$(C_FILES)))

TIDY_FLAGS = $(COLLECTOR_FLAGS)
build/lint/client/%.tidy: TIDY_FLAGS = $(CLIENT_FLAGS)

build/lint/%.tidy: %.c .clang-tidy | $(SCHEMA_HEADERS)
	@mkdir -p $(@D)
	@echo "  TIDY  $<"
	@$(CC) $(TIDY_FLAGS) -M -MP -MT $@ -MF $(@:.tidy=.d) $<
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	@touch $@

.PHONY: lint-all lint-format lint-includes lint-javascript lint-python lint-shell lint-tidy
lint-all: lint-format lint-includes lint-javascript lint-python lint-shell lint-tidy $(LINT_TARGETS)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-includes:
	@/usr/bin/python3 tests/check_includes.py collector

# The browser test asks for this too.
build/browser/installed: tests/browser/package.json tests/browser/package-lock.json
	@mkdir -p $(@D)
	@cp $^ $(@D)
	@cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund
	@touch $@

lint-javascript: build/browser/installed
	@cd tests/browser && NODE_PATH=$(CURDIR)/build/browser/node_modules $(CURDIR)/build/browser/node_modules/.bin/eslint .

lint-python:
	@/usr/bin/python3 -m flake8
	@/usr/bin/python3 -m mypy --strict --no-error-summary --cache-dir build/lint/mypy tests/bench tests/check_includes.py

lint-shell:
	@shellcheck $(SHELL_SCRIPTS)

lint-tidy: $(TIDY_STAMPS)

-include $(wildcard $(TIDY_STAMPS:.tidy=.d))
