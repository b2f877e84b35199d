# The USB image and the ISO are the output of `pmutest image` with default options.

PACKAGES_RUN += mtools xorriso

all: build/pmutest.img build/pmutest.iso

build/pmutest.img build/pmutest.iso: build/pmutest build/pmutest.efi
	build/pmutest image --force --output $@

build/host/tools/pmutest/media.o: build/mbr.bin

build/mbr.bin: tools/pmutest/mbr.asm
	@mkdir -p $(@D)
	nasm -f bin -Werror $< -o $@
