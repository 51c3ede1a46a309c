# The JavaScript library. It is compiled in a copy under build/js, and packed as build/js/stackwell.tgz.

JS_SOURCES := $(shell find client/js/src -type f) $(wildcard client/js/tsconfig*.json) client/js/eslint.config.js
JS_PACKAGE := build/js/stackwell.tgz
JS_BENCH_NEEDS := $(JS_PACKAGE) build/interop/node-servers/node.installed

build/js/installed: client/js/package.json client/js/package-lock.json
	@mkdir -p $(@D)
	@cp $^ $(@D)
	@cd $(@D) && npm ci --silent --ignore-scripts --no-audit --no-fund
	@touch $@

build/js/copied: $(JS_SOURCES) $(wildcard client/js/tests/*.js) build/js/installed
	@rm -rf $(@D)/src $(@D)/tests
	@cd client/js && cp -r src tests tsconfig*.json eslint.config.js $(CURDIR)/$(@D)
	@touch $@

$(JS_PACKAGE): $(JS_SOURCES) build/js/installed | build/js/copied
	@echo "  TSC  $@"
	@cd $(@D) && rm -rf dist && npm pack --loglevel=error >pack.log || { cat pack.log; exit 1; }
	@mv $(@D)/stackwell-*.tgz $@

TEST_NEEDS += $(JS_PACKAGE) build/browser/installed
UNIT_RUNS += test-client-js
LINT_TARGETS += lint-client-js

.PHONY: client-js test-client-js lint-client-js
client-js: $(JS_PACKAGE)

test-client-js: $(JS_PACKAGE) build/js/copied
	@cd build/js && timeout --verbose --signal=KILL 300 node --test tests/*.test.js

# Packing runs tsc.
lint-client-js: $(JS_PACKAGE) build/js/copied
	@cd build/js && node_modules/.bin/eslint src tests
