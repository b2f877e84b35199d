# Each component has its rules in a fragment in mk/. A fragment adds its outputs to `all`, its Debian packages
# to PACKAGES_*, and its sources to the lint with lint_c.

VERSION := 0.1.0
BUILD_ID := $(shell git rev-parse --short=7 HEAD 2>/dev/null || echo unknown)
JOBS ?= $(shell nproc)

WARNINGS := -std=gnu11 -Wall -Wextra -Wshadow -Wvla -Wundef -Wmissing-prototypes -Wstrict-prototypes

PACKAGES_RUN := gcc libc6-dev binutils pkg-config
PACKAGES_TEST :=
PACKAGES_LINT := clang clang-format clang-tidy shellcheck

sources = $(sort $(shell find $(1) -name '$(2)' 2>/dev/null))
submake = $(MAKE) --no-print-directory -j$(JOBS)

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all run docs clean help

all: ## build the host command, the UEFI image, the media and the model

include mk/lint.mk
include $(wildcard $(addprefix mk/,kernel.mk catalog.mk media.mk model.mk host.mk test.mk crosscheck.mk bench.mk))

run: ## install missing packages, build, and test the model's Zen 3; ARGS go to `pmutest run`
	@tools/need-packages $(PACKAGES_RUN)
	@$(submake) -s all
	@build/pmutest run $(ARGS)

docs: all ## write docs/tests.md from the tests and errata in the image
	tools/list-tests >docs/tests.md

clean: ## remove build/
	rm -rf build

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-17s %s\n", $$1, $$2 }' $(filter-out %.d,$(MAKEFILE_LIST))

-include $(call sources,build,*.d)
