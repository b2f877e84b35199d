# `make lint` checks everything; `make lint/FILE.c` checks one C file.

C_FILES := $(call sources,boot kernel tests tools,*.[ch])
SHELL_FILES = $(shell grep -rlP '^\x23!.*(bash|/sh|bats)|^\x23 shellcheck shell=' .ci linker tests tools $(wildcard debian))

# $(call lint_c,SOURCES,FLAGS) makes gcc, clang and clang-tidy check SOURCES with FLAGS.
define lint_c
LINT_C += $(addprefix lint/,$(1))
$(addprefix lint/,$(1)): LINT_FLAGS = $(2)
endef

.PHONY: lint lint-all lint-format lint-includes lint-bounds lint-shell format FORCE

lint: ## check formatting, includes, warnings under gcc and clang, clang-tidy and shellcheck
	@tools/need-packages $(PACKAGES_RUN) $(PACKAGES_TEST) $(PACKAGES_LINT)
	@$(submake) -s -k lint-all

.SECONDEXPANSION:
lint-all: lint-format lint-includes lint-bounds lint-shell $$(LINT_C)
	@uncovered='$(filter-out $(LINT_C:lint/%=%),$(filter %.c,$(C_FILES)))'; \
		test -z "$$uncovered" || { echo "no lint_c call covers $$uncovered" >&2; exit 1; }

# The grep rejects one-line comments that clang-format has wrapped because they exceed the column limit.
lint-format:
	clang-format --dry-run --Werror $(C_FILES)
	! grep -nP '(^|\s)/\* (?!.*\*/)' $(C_FILES)

lint-includes:
	tools/check-includes

# An inequality needs a declared bound, so the grep rejects a relational operator in a call of expect_that().
lint-bounds:
	! grep -rPzo 'expect_that\([^;{]*\s[<>]=?\s[^;{]*.\n' tests/suites kernel/harness

lint-shell:
	shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_FILES)

lint/%.c: FORCE
	gcc -fsyntax-only -Werror $(LINT_FLAGS) $*.c
	clang -fsyntax-only -Werror $(LINT_FLAGS) $*.c
	out=$$(clang-tidy --quiet $*.c -- $(LINT_FLAGS) 2>&1) || { echo "$$out"; exit 1; }

format: ## format the C files with clang-format
	clang-format -i $(C_FILES)
