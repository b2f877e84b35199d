# Builds the self-tests of the kernel's lower layers: boot/, cpu/, console/ and lib/.

PACKAGES_TEST += mtools qemu-system-x86 ovmf grub-efi-amd64-bin clang libclang-rt-dev

BASE_PATTERNS := boot/% kernel/main.o kernel/cpu/% kernel/console/% kernel/lib/%
BASE_OBJECTS := $(filter $(addprefix build/kernel/,$(BASE_PATTERNS)),$(KERNEL_OBJECTS))
PARSER_SOURCES := $(wildcard kernel/lib/*.c) $(addprefix boot/,acpi.c madt.c smbios.c unicode.c)

# Event planning queries these drivers. The linker discards the code that accesses hardware, which it can do
# only if AddressSanitizer holds no reference to their operations tables.
DRIVER_SOURCES := $(addprefix kernel/pmu/,amd/brs.c amd/ibs.c intel/pebs.c)
$(DRIVER_SOURCES:%.c=build/unit/obj/%.o): UNIT_CFLAGS += -ffunction-sections -fdata-sections --param asan-globals=0
build/unit/obj/kernel/harness/result.o: UNIT_CFLAGS += -ffunction-sections
build/unit/bounds build/unit/experiment_options build/unit/result_limits: UNIT_EXTRA_LIBS += -Wl,--gc-sections

UNIT_LIBRARY_SOURCES += $(PARSER_SOURCES) kernel/console/uart.c
UNIT_LIBRARY_SOURCES += $(wildcard kernel/pmu/errata/*.c)
UNIT_LIBRARY_SOURCES += $(addprefix kernel/pmu/,intel/discover.c intel/events.c intel/pebs_record.c)
UNIT_LIBRARY_SOURCES += $(wildcard kernel/pmu/event*.c) $(addprefix kernel/pmu/,schedule.c amd/event_plan.c intel/event_plan.c)
UNIT_LIBRARY_SOURCES += $(addprefix kernel/pmu/,coverage.c amd/coverage.c intel/coverage.c)
UNIT_LIBRARY_SOURCES += $(addprefix kernel/harness/,bound.c result.c metrics.c) kernel/modes/soak.c
UNIT_LIBRARY_SOURCES += kernel/modes/experiment/experiment.c $(DRIVER_SOURCES)
TEST_PREREQUISITES += build/self/exerciser.efi build/self/quirky-exerciser.efi build/self/quirky-pmutest.efi

$(eval $(call lint_c,$(wildcard tests/self/base/*.c),$$(KERNEL_CFLAGS)))

# This image links the lower layers with tests/self/base/exercise.c in place of the harness.
build/self/exerciser.elf: $(BASE_OBJECTS) $(addprefix build/kernel/tests/self/base/exercise,.o .asm.o) linker/pmutest.ld
	@mkdir -p $(@D)
	$(call link_efi,$(filter %.o,$^))

# This UEFI program applies quirks of real firmware to OVMF, then starts its embedded image.
build/self/quirky-exerciser.o: build/self/exerciser.efi
build/self/quirky-pmutest.o: build/pmutest.efi
build/self/quirky-%.o: tests/self/base/quirks.asm
	@mkdir -p $(@D)
	nasm $(KERNEL_ASMFLAGS) -DPAYLOAD='"$(filter %.efi,$^)"' $< -o $@

build/self/quirky-%.elf: build/self/quirky-%.o build/kernel/tests/self/base/quirks.o \
		$(filter $(addprefix build/kernel/,boot/uefi.o boot/unicode.o kernel/lib/%),$(BASE_OBJECTS)) linker/pmutest.ld
	$(call link_efi,$(filter %.o,$^))

FUZZ_SOURCES := $(wildcard tests/self/fuzz/*.c)
FUZZERS := $(FUZZ_SOURCES:tests/self/fuzz/%.c=build/fuzz/%)
FUZZ_SECONDS ?= 60
TEST_PREREQUISITES += $(FUZZERS)

$(eval $(call lint_c,$(FUZZ_SOURCES),$$(UNIT_CFLAGS)))

$(FUZZERS): build/fuzz/%: tests/self/fuzz/%.c $(PARSER_SOURCES) $(wildcard boot/*.h kernel/lib/*.h)
	@mkdir -p $@.corpus
	clang $(UNIT_CFLAGS) $(SANITIZE) -fsanitize=fuzzer $(filter %.c,$^) -o $@

.PHONY: fuzz test-scale
fuzz: ## run libFuzzer on the parsers of options and of firmware tables, for FUZZ_SECONDS each
	@tools/need-packages clang libclang-rt-dev libstb-dev
	@$(submake) -s $(FUZZERS)
	@for fuzzer in $(FUZZERS); do \
		$$fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=5 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
			-dict=tests/self/fuzz/$${fuzzer##*/}.dict -artifact_prefix=$$fuzzer- $$fuzzer.corpus || exit; \
	done

test-scale: ## boot 255 CPUs; with QEMU10=PROGRAM, APIC ids above 255 too
	@tools/need-packages $(PACKAGES_RUN) $(PACKAGES_TEST)
	@$(submake) -s all build/self/exerciser.efi
	@tests/self/run $(call sources,tests/self/scale,*.bats)
