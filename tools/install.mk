# Installing, packaging, and the page of the manual that the program writes.
PREFIX ?= /usr/local
UNITDIR ?= $(PREFIX)/lib/systemd/system

UNITS := $(patsubst config/systemd/%,%,$(wildcard config/systemd/*.service))
EXAMPLES := $(patsubst config/%,%,$(wildcard config/nginx/*.conf config/nginx/snippets/*)) \
	pgbouncer.ini alerts.yml
MANUAL := $(wildcard README.md CHANGELOG.md LICENSE docs/*.*)
# In an empty environment, so that the user's own settings cannot fail it.
PRINT_MANUAL = env -i $(BINARY) manual
target = "$(DESTDIR)$(PREFIX)/$(1)"
unit_target = "$(DESTDIR)$(UNITDIR)/$(1)"
install_file = install -D -m 644
# Installs the output of the command $(1) as the file $(2).
install_output = $(install_file) /dev/null $(2) && $(1) >$(2)

.PHONY: install uninstall deb docs

install: $(BINARY) ## install under PREFIX (/usr/local), inside DESTDIR if that is set
	install -D -m 755 $(BINARY) $(call target,bin/chronicles)
	@$(call install_output,$(PRINT_MANUAL) page,$(call target,share/man/man1/chronicles.1))
	@$(call install_output,$(PRINT_MANUAL) completion, \
		$(call target,share/bash-completion/completions/chronicles))
	@set -e; for file in $(MANUAL); do \
		$(install_file) $$file $(call target,share/doc/chronicles/$$file); done
	@set -e; for file in $(EXAMPLES); do \
		$(install_file) config/$$file $(call target,share/chronicles/$$file); done
	@set -e; for unit in $(UNITS); do $(call install_output, \
		sed 's|/usr/bin/chronicles|"$(PREFIX)/bin/chronicles"|' config/systemd/$$unit, \
		$(call unit_target,$$unit)) || exit; done
	@$(install_file) config/systemd/chronicles-.service.d/common.conf \
		$(call unit_target,chronicles-.service.d/common.conf)
	@$(install_file) config/systemd/sysusers.conf $(call target,lib/sysusers.d/chronicles.conf)

uninstall: ## remove what install put there
	rm -rf $(foreach path,bin/chronicles share/man/man1/chronicles.1 share/chronicles \
		share/doc/chronicles share/bash-completion/completions/chronicles \
		lib/sysusers.d/chronicles.conf,$(call target,$(path))) \
		$(foreach unit,$(UNITS) chronicles-.service.d,$(call unit_target,$(unit)))

# In a copy, because dpkg-buildpackage cleans the tree and writes beside it.
deb: ## build the Debian package, in build/
	@tools/install-packages build package
	rm -rf build/deb
	mkdir -p build/deb/source
	cp -R Makefile $(filter-out docs/%,$(MANUAL)) $(SOURCE_DIRECTORIES) \
		debian docs sql tools web build/deb/source
	cd build/deb/source && env -u MAKEFLAGS dpkg-buildpackage --build=binary --no-sign
	cp build/deb/chronicles_*.deb build

docs: $(BINARY) ## write docs/settings.md from the table of settings
	$(PRINT_MANUAL) settings >docs/settings.md
