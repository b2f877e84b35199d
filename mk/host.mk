# Builds and installs the host command. It checks options with the kernel's parser, compiled for the host.

PACKAGES_RUN += libglib2.0-dev libjson-glib-dev zlib1g-dev libstb-dev qemu-system-x86 ovmf

HOST_LIBRARIES := glib-2.0 json-glib-1.0 zlib
HOST_SOURCES := $(call sources,tools/pmutest,*.c)
HOST_SHARED_SOURCES := $(call sources,kernel/lib,*.c)
HOST_OBJECTS := $(patsubst %.c,build/host/%.o,$(HOST_SOURCES) $(HOST_SHARED_SOURCES))
HOST_INCLUDES = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(HOST_LIBRARIES)))
HOST_CFLAGS = $(WARNINGS) -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -Itools/pmutest -Ikernel -Itools $(HOST_INCLUDES)

$(eval $(call lint_c,$(HOST_SOURCES),$$(HOST_CFLAGS)))

UNIT_LIBRARY_SOURCES += $(addprefix tools/pmutest/log/,capture.c log.c record.c validate.c)
UNIT_EXTRA_CFLAGS += $(HOST_INCLUDES)
UNIT_EXTRA_LIBS += $(shell pkg-config --libs glib-2.0 zlib)

all: build/pmutest

build/pmutest: $(HOST_OBJECTS) $(CATALOG_OBJECTS) $(MODEL_CATALOG)
	$(CC) $(LDFLAGS) $^ -Wl,--as-needed,--gc-sections $(shell pkg-config --libs $(HOST_LIBRARIES)) $(MODEL_LIBS) -lm -o $@

build/host/%.o: %.c
	@mkdir -p $(@D)
	$(CC) -O2 -g $(HOST_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# These objects include files through EMBED_TEXT.
build/host/tools/pmutest/media.o: tools/pmutest/pmutest.cfg
build/host/tools/pmutest/report/html.o: tools/pmutest/report/page.html

PREFIX ?= /usr/local
installed = "$(DESTDIR)$(PREFIX)/$(1)"

.PHONY: install test-lab

# The command finds its files in ../lib/pmutest, so the installed tree is relocatable.
install: build/pmutest build/pmutest.efi build/pmu-model.so ## install under DESTDIR and PREFIX (/usr/local)
	install -D -t $(call installed,bin) build/pmutest
	install -D -m 644 -t $(call installed,lib/pmutest) build/pmutest.efi build/pmu-model.so
	install -D -m 644 -t $(call installed,share/man/man1) tools/pmutest/pmutest.1
	install -D -m 644 tools/pmutest/completion.bash $(call installed,share/bash-completion/completions/pmutest)
	install -D -m 644 -t $(call installed,share/doc/pmutest) README.md
	for directory in docs contrib examples; do \
		install -D -m 644 -t $(call installed,share/doc/pmutest/$$directory) $$directory/* || exit; \
	done

PACKAGES_TEST += jq libxml2-utils socat
PACKAGES_LAB := chromium lava-common python3-yaml debhelper dpkg-dev fakeroot git lintian man-db bash-completion \
	sbsigntool openssl ipxe grub-efi-amd64-bin grub-common dosfstools

test-lab: ## test with what labs use: Chromium, LAVA, iPXE, GRUB, Secure Boot and the Debian package
	@tools/need-packages $(PACKAGES_RUN) $(PACKAGES_TEST) $(PACKAGES_LAB)
	@$(submake) -s all
	@JOBS=$(JOBS) tests/self/run $(call sources,tests/self/lab,*.bats)
