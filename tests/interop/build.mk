# Tests against other projects' real SDKs. Each folder here pins some, and is installed into build/interop/FOLDER by
# the rule for the file that it holds:
#
#   go.mod and go.sum                    build/interop/FOLDER/program
#   package.json and package-lock.json   build/interop/FOLDER/node_modules
#   requirements.txt                     build/interop/FOLDER/site, for PYTHONPATH
#   pom.xml                              build/interop/FOLDER/jars, named without their versions

INTEROP := build/interop
interop_targets = $(patsubst tests/interop/%/$(1),$(INTEROP)/%/$(2),$(wildcard tests/interop/*/$(1)))
# The slow tests make these themselves.
SLOW_MODULES := otel-collector
INTEROP_NEEDS += $(filter-out $(SLOW_MODULES:%=$(INTEROP)/%/program),$(call interop_targets,go.mod,program)) \
    $(call interop_targets,package.json,node.installed) \
    $(call interop_targets,requirements.txt,python.installed) $(call interop_targets,pom.xml,maven.installed)

$(foreach module,$(wildcard tests/interop/*/go.mod),\
    $(eval $(module:tests/interop/%/go.mod=$(INTEROP)/%/program): $(wildcard $(dir $(module))*.go)))

$(INTEROP)/%/program: tests/interop/%/go.mod tests/interop/%/go.sum
	@echo "  GO  $(<D)"
	@tests/interop/recent-go -C $(<D) build -buildvcs=false -o $(CURDIR)/$@ .

$(INTEROP)/%/node.installed: tests/interop/%/package.json tests/interop/%/package-lock.json
	@echo "  NPM  $(<D)"
	@mkdir -p $(@D)
	@cp $^ $(@D)
	@cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	@touch $@

$(INTEROP)/%/python.installed: tests/interop/%/requirements.txt
	@echo "  PIP  $(<D)"
	@rm -rf $(@D)/site
	@/usr/bin/python3 -m pip install --quiet --disable-pip-version-check --root-user-action=ignore --no-deps \
	    --target $(@D)/site --requirement $<
	@touch $@

$(INTEROP)/%/maven.installed: tests/interop/%/pom.xml
	@echo "  MVN  $(<D)"
	@rm -rf $(@D)/jars
	@mvn --batch-mode --quiet --file $< dependency:copy-dependencies -Dmdep.stripVersion \
	    -DoutputDirectory=$(CURDIR)/$(@D)/jars
	@touch $@

# Debian's servers are unpacked and not installed, which would start them as services. packages.txt has their libraries.
INTEROP_NEEDS += $(INTEROP)/postgresql-15/unpacked $(INTEROP)/nginx/unpacked $(INTEROP)/debuginfod/unpacked
INTEROP_NEEDS += $(INTEROP)/prometheus/unpacked $(INTEROP)/prometheus-alertmanager/unpacked

$(INTEROP)/%/unpacked:
	@echo "  DEB  $*"
	@rm -rf $(@D) && mkdir -p $(@D)
	@cd $(@D) && apt-get -qq -o APT::Sandbox::User=root download $* && dpkg-deb --extract *.deb . && rm *.deb
	@touch $@

# Programs for `stackwell run`, in the ways in which people build them.
GO_BUILD_stripped := build -ldflags='-s -w'
GO_BUILD_external := build -buildmode=pie -ldflags='-s -w -linkmode=external'
GO_BUILD_pure := build -buildmode=pie -tags=osusergo
RUST_FLAGS_aborting := -C panic=abort
INTEROP_NEEDS += $(addprefix $(INTEROP)/run-,go/stripped go/external go/pure rust/program rust/aborting)

$(addprefix $(INTEROP)/run-go/,stripped external pure): tests/interop/run-go/main.go
	@echo "  GO  $@"
	@tests/interop/recent-go -C $(<D) $(GO_BUILD_$(@F)) -buildvcs=false -o $(CURDIR)/$@ .

$(addprefix $(INTEROP)/run-rust/,program aborting): tests/interop/run-rust/main.rs
	@echo "  RUST  $@"
	@mkdir -p $(@D)
	@rustc --edition=2021 --crate-name=program -O $(RUST_FLAGS_$(@F)) $< -o $@

LINT_TARGETS += lint-interop
.PHONY: interop-run lint-interop
lint-interop: build/browser/installed
	@cd tests/interop && NODE_PATH=$(CURDIR)/build/browser/node_modules $(CURDIR)/build/browser/node_modules/.bin/eslint .
	@! gofmt -d tests/interop 2>&1 | grep .
	@for module in $(filter-out $(SLOW_MODULES:%=tests/interop/%/go.mod),$(wildcard tests/interop/*/go.mod)); do \
	    tests/interop/recent-go -C $${module%/*} vet . || exit; done

# Tests that are marked slow build large outside programs by themselves. INTEROP_TESTS='-m slow' runs those.
INTEROP_TESTS ?= -m 'not slow'
interop-run: $(INTEROP_NEEDS)
	/usr/bin/python3 -m pytest $(INTEROP_TESTS) tests/interop
