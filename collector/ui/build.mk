# The dashboard: esbuild bundles src/ into one C file, which the collector's archive takes. UI=0 needs no Node.

UI_OBJECTS += $(OUT)/obj/ui/assets.o
UI_SOURCES := $(shell find collector/ui/src -type f)

# The packages lie under build/. The link lets esbuild, tsc and editors find them from the source.
LINK_UI_PACKAGES := ln -sfnT ../../build/ui/node_modules collector/ui/node_modules

build/ui/installed: collector/ui/package.json collector/ui/package-lock.json
	@mkdir -p $(@D)
	@cat $^ | cmp -s - $@ || { echo "  NPM  collector/ui" && rm -f $@ && cp $^ $(@D) && cd $(@D) && \
		npm ci --ignore-scripts --no-audit --no-fund --prefer-offline --loglevel=error >/dev/null; }
	@cat $^ >$@

build/ui/assets-1.c: collector/ui/bundle.js collector/ui/tsconfig.json $(UI_SOURCES) build/ui/installed
	@echo "  UI  $@"
	@$(LINK_UI_PACKAGES)
	@node $< $@

build/ui/assets-0.c:
	@mkdir -p $(@D)
	@printf '#include "ui/assets.h"\n\nconst sw_ui_asset sw_ui_assets[] = {{0}};\n' >$@

# Names the value of UI that the object was built with, and is rewritten only when that changes.
$(OUT)/obj/ui/choice: FORCE
	@mkdir -p $(@D)
	@echo $(UI) | cmp -s - $@ || echo $(UI) >$@

$(OUT)/obj/ui/assets.o: build/ui/assets-$(UI).c collector/ui/assets.h $(OUT)/obj/ui/choice
	@$(CC) $(LANGUAGE) -Icollector $(CFLAGS) -c $< -o $@

TEST_NEEDS += build/browser/installed
LINT_TARGETS += lint-dashboard
.PHONY: lint-dashboard
lint-dashboard: build/ui/installed build/browser/installed
	@$(LINK_UI_PACKAGES)
	@build/browser/node_modules/.bin/prettier --log-level warn --check collector/ui/src
	@build/browser/node_modules/.bin/tsc --project collector/ui
	@cd collector/ui && NODE_PATH=$(CURDIR)/build/browser/node_modules $(CURDIR)/build/browser/node_modules/.bin/eslint .
