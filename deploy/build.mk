# Installing and packaging. docs/guides/deployment.md describes the targets.

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/,$(PREFIX)),/etc,$(PREFIX)/etc)
UNITDIR ?= $(PREFIX)/lib/systemd/system

RELEASE := $(shell sed -n 's/^.define SW_VERSION "\(.*\)"/\1/p' collector/base/version.h)
MANUAL := $(OUT)/share/man/man1/stackwell.1
PROGRAMS += $(MANUAL)

$(MANUAL): $(OUT)/bin/stackwell deploy/manual.awk
	@mkdir -p $(@D)
	@echo "  MAN  $@"
	@awk -v program=$< -f deploy/manual.awk >$@

.PHONY: install uninstall dist deb check-deploy check-bare-debian

# `stackwell run` looks for the library in ../lib, and the pkg-config file for both in ../.., so the tree can be moved.
TREE = $(DESTDIR)$(PREFIX)
DOCUMENTS = $(TREE)/share/doc/stackwell
CONFIG = $(DESTDIR)$(SYSCONFDIR)/stackwell/stackwell.conf
INSTALLED_FILES = include/stackwell.h lib/libstackwell.a lib/$(CLIENT_SONAME) lib/pkgconfig/stackwell.pc \
	share/man/man1/stackwell.1
# These keep their places, so that the links between them hold.
INSTALLED_DOCUMENTS = README.md $(wildcard docs/*.* docs/*/*.* docs/*/*/*.* schema/*.proto schema/*.yaml \
	deploy/*.conf $(addprefix deploy/,clickhouse/* helm/*/*.yaml helm/*/templates/* prometheus/* systemd/*))

install: all
	install -D -m 755 $(OUT)/bin/stackwell "$(TREE)/bin/stackwell"
	@for file in $(INSTALLED_FILES); do install -v -D -m 644 $(OUT)/$$file "$(TREE)/$$file" || exit; done
	ln -sf $(CLIENT_SONAME) "$(TREE)/lib/libstackwell.so"
	@for file in $(INSTALLED_DOCUMENTS); do install -D -m 644 $$file "$(DOCUMENTS)/$$file" || exit; done
	install -m 644 docs/LICENSE "$(DOCUMENTS)/docs/LICENSE"
	@sed -e 's|/usr/bin/stackwell|$(PREFIX)/bin/stackwell|' -e 's|/etc/stackwell/|$(SYSCONFDIR)/stackwell/|' \
		deploy/systemd/stackwell.service | install -v -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/stackwell.service"
	@test -e "$(CONFIG)" || install -v -D -m 644 deploy/stackwell.conf "$(CONFIG)"
	@test -n "$(DESTDIR)" || test "$$(id -u)" != 0 || ! command -v ldconfig >/dev/null || ldconfig

# The configuration and the data stay.
uninstall:
	rm -f $(foreach file,bin/stackwell lib/libstackwell.so $(INSTALLED_FILES),"$(TREE)/$(file)")
	rm -f "$(DESTDIR)$(UNITDIR)/stackwell.service"
	rm -rf "$(DOCUMENTS)"

dist:
	@mkdir -p build/dist
	@git diff --quiet HEAD || echo "The archive is of the last commit, without the changes that you have made since."
	git archive --prefix=stackwell-$(RELEASE)/ --output=build/dist/stackwell-$(RELEASE).tar.gz HEAD

deb: all
	@rm -rf $(OUT)/deb
	@$(MAKE) --no-print-directory --old-file=all install DESTDIR=$(OUT)/deb/debian/stackwell PREFIX=/usr \
		SYSCONFDIR=/etc UNITDIR=/lib/systemd/system >/dev/null
	@deploy/debian/assemble $(OUT)/deb $(RELEASE) build/dist

check-deploy: deb
	@deploy/install-packages test deploy
	tests/deploy/validate

check-bare-debian:
	@deploy/install-packages deploy
	/usr/bin/python3 tests/deploy/bare_debian.py
