# Runs Linux and perf as an independent check of the model. See docs/crosscheck.md.

LINUX_PACKAGE ?= linux-image-6.12-cloud-amd64
PACKAGES_CROSSCHECK := linux-perf valgrind

CROSSCHECK := tests/self/crosscheck
CROSSCHECK_EXPERIMENTS := $(CROSSCHECK)/experiments.sh $(wildcard $(CROSSCHECK)/experiments/*)

$(eval $(call lint_c,$(CROSSCHECK)/guest/target.c,$(WARNINGS)))

build/crosscheck/vmlinuz: $(CROSSCHECK)/unpack-debian
	@mkdir -p $(@D)
	$< $(LINUX_PACKAGE) $(@D)

# The program is static so that valgrind on the host and perf in the guest measure the same instructions.
build/crosscheck/target: $(CROSSCHECK)/guest/target.c $(CROSSCHECK)/guest/loops.asm
	@mkdir -p $(@D)
	nasm -f elf64 $(word 2,$^) -o $@-loops.o
	$(CC) $(WARNINGS) -O1 -static $< $@-loops.o -o $@

build/crosscheck/valgrind-counts: $(CROSSCHECK)/valgrind-counts build/crosscheck/target $(CROSSCHECK)/experiments.sh
	$< build/crosscheck/target >$@

build/crosscheck/initramfs: $(CROSSCHECK)/make-initramfs build/crosscheck/vmlinuz build/crosscheck/target \
		$(CROSSCHECK)/guest/init $(CROSSCHECK)/expected-pmus $(CROSSCHECK_EXPERIMENTS)
	$< $(@D)

define run_crosscheck
@tools/need-packages $(PACKAGES_RUN) $(PACKAGES_CROSSCHECK)
@$(submake) -s build/pmu-model.so build/crosscheck/initramfs build/crosscheck/valgrind-counts
@JOBS=$(JOBS) $(CROSSCHECK)/run $(1)
endef

.PHONY: crosscheck crosscheck-quick
crosscheck: ## check every profile of the model with Linux and perf; BRS_KERNEL=FILE adds BRS
	$(call run_crosscheck,full)

crosscheck-quick: ## run the crosscheck on three profiles
	$(call run_crosscheck,quick)
