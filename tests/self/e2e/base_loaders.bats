#!/usr/bin/env bats
# Tests the format of the EFI image, and the loaders that start it.

load common
load base

EXPECTED_OPTIONS='^options: effort=quick stimulus=1 tests=sleeps label="rack 4"$'

@test "the image boots from the UEFI shell, whose arguments override pmutest.cfg" {
	make_usb_image
	mmove -i usb.img ::EFI/BOOT/BOOTX64.EFI ::renamed.efi
	printf '%s\n' effort=quick tests=hang | write_usb_file pmutest.cfg
	write_usb_file startup.nsh <<<'fs0:renamed tests=sleeps label="rack 4" finish=poweroff'
	start_qemu "${USB_DRIVE[@]}"
	wait_for_lines 1 'startup.nsh'
	printf ' ' >com1.in
	wait_for_power_off
	expect_log "$EXPECTED_OPTIONS"
	expect_all_ok
}

@test "the image boots from GRUB" {
	cat >grub.cfg <<-'EOF'
		search --file --set=root /pmutest.efi
		chainloader /pmutest.efi effort=quick tests=sleeps label='"rack 4"' finish=poweroff
		boot
	EOF
	grub-mkimage -O x86_64-efi -p / -c grub.cfg -o grub.efi fat search chain boot
	make_usb_image grub.efi
	write_usb_file pmutest.efi <"$EXERCISER"
	boot_usb_image -smp 2
	expect_log "$EXPECTED_OPTIONS"
	expect_all_ok
	mtype -i usb.img ::logs/0001.log | grep -x end
}

@test "a refusal of Linux's command line names the load options as its origin" {
	run_exerciser 'root=/dev/sda2 ro console=ttyS0'
	expect_log "^refused: UEFI load options \\(.*U-Boot's bootargs\\): unknown option 'root'"
}

@test "the image boots from the firmware's PXE client, with no options and no volume" {
	cp "$EXERCISER" pmutest.efi
	start_qemu -netdev user,id=lan,restrict=on,ipv6=off,tftp=.,bootfile=pmutest.efi \
		-device virtio-net-pci,netdev=lan,romfile=,bootindex=0 -device virtio-rng-pci -smp 2
	wait_for_lines 1 '^end$'
	stop_qemu
	expect_all_ok
	expect_log '^warning: the log is not saved: there is no boot volume$'
}

@test "the image sets NX_COMPAT, has SBAT, and its code is read-only" {
	run objdump -p -h "$BUILD/pmutest.efi"
	expect_output NX_COMPAT
	[[ $(grep -c 'READONLY, CODE' <<<"$output") == 2 && $(grep -c ', CODE' <<<"$output") == 2 ]]
	(($(stat -c %s "$BUILD/pmutest.efi") % 512 == 0)) # nothing follows the last section
	objcopy -O binary --only-section=.sbat "$BUILD/pmutest.efi" sbat
	grep -aE '^pmutest,1(,[^,]+){4}$' sbat
}

# expect_image_rejected ASSEMBLY REASON LD-OPTION...
expect_image_rejected() {
	printf 'global _start\n_start: ret\n%b\n' "$1" >bad.asm
	nasm -f elf64 bad.asm
	ld -shared --hash-style=gnu -T "$ROOT/linker/pmutest.ld" "${@:3}" bad.o -o bad.elf
	run -1 "$ROOT/linker/make-efi" bad.elf bad.efi
	expect_output "$2"
}

@test "the build refuses writable code, text relocations, unaligned and unknown sections" {
	expect_image_rejected 'section .workload exec write\nret' 'both writable and executable'
	expect_image_rejected 'here: dq here' 'relocation in a read-only section'
	expect_image_rejected 'extern other\nsection .data\ndq other' 'relocation of type R_X86_64_64'
	expect_image_rejected 'section .rodata\ndb 1' 'does not start a page' --section-start=.rodata=0x100010
	expect_image_rejected 'section stray alloc write\ndb 1' 'section stray is not listed'
}

@test "a build in another directory at another time is byte-identical" {
	cp -r "$ROOT"/{Makefile,mk,boot,kernel,linker,tests} .
	make -s build/self/exerciser.efi BUILD_ID=other
	cmp build/self/exerciser.efi "$EXERCISER"
}
