# Builds the UEFI image build/pmutest.efi, and build/pmutest.elf, which has its symbols.

PACKAGES_RUN += nasm gnu-efi libstb-dev fonts-spleen

GNU_EFI_INCLUDE ?= /usr/include/efi
GNU_EFI_LIB ?= /usr/lib
FONT_DIR ?= /usr/share/consolefonts

KERNEL_DIRECTORIES := boot kernel tests/suites tests/workloads
KERNEL_C := $(call sources,$(KERNEL_DIRECTORIES),*.c)
KERNEL_ASM := $(call sources,$(KERNEL_DIRECTORIES),*.asm)
KERNEL_OBJECTS := $(KERNEL_C:%.c=build/kernel/%.o) $(KERNEL_ASM:%.asm=build/kernel/%.asm.o)

# Interrupts would overwrite a red zone, and the NMI stub saves no vector register.
KERNEL_CFLAGS = $(WARNINGS) -O2 -g -Ikernel -Itests -ffreestanding -fpie -fvisibility=hidden -fshort-wchar \
	-mno-red-zone -mgeneral-regs-only -fno-stack-protector -fno-stack-check -fno-stack-clash-protection \
	-fcf-protection=none -fno-asynchronous-unwind-tables -fno-strict-aliasing -ffile-prefix-map="$$PWD"=. \
	-U_FORTIFY_SOURCE -isystem $(GNU_EFI_INCLUDE) -DGNU_EFI_USE_MS_ABI \
	-DVERSION='"$(VERSION)"' -DBUILD_ID='"$(BUILD_ID)"'
KERNEL_ASMFLAGS = -f elf64 -g -F dwarf -Werror -I. -Ikernel -Itests -DVERSION='"$(VERSION)"'

# $(call link_efi,OBJECTS) links the target, an ELF file.
link_efi = $(LD) -nostdlib -pie --no-dynamic-linker -z text -z noexecstack -z norelro --hash-style=gnu \
	--build-id=none -T linker/pmutest.ld $(GNU_EFI_LIB)/crt0-efi-x86_64.o $(1) $(GNU_EFI_LIB)/libgnuefi.a -o $@

all: build/pmutest.efi

$(eval $(call lint_c,$(KERNEL_C),$$(KERNEL_CFLAGS)))

build/kernel/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(KERNEL_CFLAGS) -MMD -MP -c $< -o $@

# NASM 2.16 omits included files from the output of -MD, and -M cannot expand every macro.
build/kernel/%.asm.o: %.asm $(call sources,boot kernel tests,*.inc)
	@mkdir -p $(@D)
	nasm $(KERNEL_ASMFLAGS) $< -o $@

build/kernel/kernel/console/font.asm.o: build/kernel/spleen-8x16.psfu build/kernel/spleen-32x64.psfu

build/kernel/%.psfu: $(FONT_DIR)/%.psfu.gz
	@mkdir -p $(@D)
	gzip -dc $< >$@

# $(call write_if_changed,TEXT) rewrites the target only if TEXT differs, to avoid rebuilding its dependents.
write_if_changed = @mkdir -p $(@D); echo '$(1)' | cmp -s - $@ || echo '$(1)' >$@

build/kernel/identity: FORCE
	$(call write_if_changed,$(VERSION) $(BUILD_ID))

build/kernel/objects: FORCE
	$(call write_if_changed,$(KERNEL_OBJECTS))

VERSIONED_SOURCES := $(shell grep -lwE 'VERSION|BUILD_ID' $(KERNEL_C) $(KERNEL_ASM))
$(patsubst %,build/kernel/%.o,$(VERSIONED_SOURCES:.c=)): build/kernel/identity

build/pmutest.elf: $(KERNEL_OBJECTS) build/kernel/objects linker/pmutest.ld
	$(call link_efi,$(KERNEL_OBJECTS))

build/%.efi: build/%.elf linker/make-efi
	linker/make-efi $< $@

include mk/kernel-tests.mk
