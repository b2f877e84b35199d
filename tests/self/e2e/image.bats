#!/usr/bin/env bats
# Tests `pmutest image` and the contents of the media: options, a workload, and events from perf's lists.

load common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# print_image_options IMAGE: prints the lines of IMAGE's pmutest.cfg that are not comments.
print_image_options() {
	mtype -i "$1@@1M" ::pmutest.cfg | grep -v -e '^#' -e '^$'
}

@test "the USB image has one FAT32 partition, the program, and a pmutest.cfg that sets nothing" {
	[[ $(od -An -tx1 -j 450 -N 1 "$BUILD/pmutest.img") == ' 0c' ]]
	minfo -i "$BUILD/pmutest.img@@1M" | grep 'disk type="FAT32'
	mtype -i "$BUILD/pmutest.img@@1M" ::EFI/BOOT/BOOTX64.EFI | cmp - "$BUILD/pmutest.efi"
	[[ -z $(print_image_options "$BUILD/pmutest.img") ]]
}

@test "each example in pmutest.cfg is valid" {
	while read -r example; do
		"$PMUTEST" image -o a.img "$example"
	done < <(sed -n 's/^#\([a-z]\)/\1/p' "$ROOT/tools/pmutest/pmutest.cfg")
	[[ -e a.img ]]
}

@test "a USB image boots with its options, and the log is saved to it" {
	"$PMUTEST" image --output a.img tests=count.instructions effort=quick finish=poweroff label=' "rack" #4, ü'
	boot_qemu --image a.img -- -set drive.boot.snapshot=off
	expect_verdict PASS
	[[ ${lines[0]} == ' "rack" #4, ü ('* || ${lines[0]} == '"rack" #4, ü ('* ]]
	mtype -i a.img@@1M ::logs/0001.log | tr -d '\r' | grep . | cmp - "$LOG"
}

@test "run --image does not modify the image, although the guest saves its log" {
	"$PMUTEST" image --output a.img tests=count.instructions effort=quick finish=poweroff
	cp a.img expected.img
	boot_qemu --smp 1 --image a.img
	expect_verdict PASS
	refute_log 'not saved'
	cmp a.img expected.img
}

@test "run save=yes boots from a temporary USB image, to which the guest saves its log" {
	boot_qemu --smp 1 save=yes tests=count.instructions -- -trace scsi_disk_dma_command_WRITE -D writes.txt
	expect_verdict PASS
	refute_log 'not saved'
	grep -q scsi_disk_dma_command_WRITE writes.txt
}

@test "an ISO boots with its options" {
	"$PMUTEST" image --output a.ISO tests=count.instructions effort=quick finish=poweroff
	boot_qemu --image a.ISO
	expect_verdict PASS
	expect_log '^1\.\.2$'
}

@test "a legacy BIOS boot of either image prints a message and returns to the BIOS" {
	for name in pmutest.img pmutest.iso; do
		cp "$BUILD/$name" usb.img
		run -0 timeout 60 qemu-system-x86_64 -accel tcg -m 32 -nodefaults -machine graphics=off -display none \
			-serial stdio -no-reboot -boot reboot-timeout=100,strict=on -device qemu-xhci \
			-drive if=none,id=usb,format=raw,file=usb.img -device usb-storage,drive=usb,bootindex=0 </dev/null
		[[ $output == *'pmutest needs UEFI boot'*'No bootable device'* ]]
	done
}

@test "the same options give the same bytes, at another time and in another directory" {
	mkdir other_directory
	"$PMUTEST" image -o a.img label=x
	"$PMUTEST" image -o a.iso label=x
	sleep 2 # FAT keeps time in steps of two seconds
	for name in a.img a.iso; do
		(cd other_directory && umask 077 && TZ=Asia/Tokyo "$PMUTEST" image -o $name label=x)
		cmp $name other_directory/$name
	done
}

@test "only a regular file is written, and a refusal changes nothing" {
	mkfifo pipe.img
	mkdir directory.img
	ln -s pipe.img link.img
	echo previous >old.img
	for name in pipe.img directory.img link.img; do
		expect_refusal 'not a regular file' image -o $name
	done
	expect_refusal 'must end in .img' image -o notes.txt
	expect_refusal 'needs --output' image label=x
	expect_refusal 'cannot write in' image -o missing/a.img
	expect_refusal effort image -o old.img effort=some
	expect_refusal 'holds no options' image -o a.efi label=x
	expect_refusal 'both --key and --cert' image -o old.img --key old.img
	run -2 env PATH=/nowhere "$PMUTEST" image -o old.img
	expect_output 'install the package mtools'
	[[ $(<old.img) == previous && $(echo .pmutest-*) == '.pmutest-*' ]]
}

@test "an image that holds logs is replaced only with --force" {
	"$PMUTEST" image -o a.img
	mmd -i a.img@@1M ::logs
	"$PMUTEST" image -o a.img # logs/ is empty
	"$PMUTEST" image -o a.iso
	mformat -C -T 4096 -i unpartitioned.img ::
	cp unpartitioned.img empty.img
	"$PMUTEST" image -o empty.img
	for volume in a.img@@1M a.iso@@64K unpartitioned.img@@0; do
		name=${volume%@@*}
		mmd -i $volume ::LOGS
		mcopy -i $volume - ::LOGS/0001.log <<<'TAP version 13'
		cp "$name" expected
		expect_refusal "$name holds 1 file in logs/" image -o "$name"
		cmp "$name" expected
		run -0 "$PMUTEST" image --force -o "$name"
		expect_output "replacing $name"
		run -0 "$PMUTEST" image -o "$name"
		[[ -z $output ]]
	done
	truncate -s $((1024 * 1024 + 512)) a.img
	expect_refusal 'may hold logs' image -o a.img
}

@test "--output refuses a file that is an input of the command" {
	printf '\xc3' >loop.img
	expect_refusal 'would overwrite an input: the workload' image -o loop.img event=instructions workload=./loop.img
	[[ $(stat -c %s loop.img) == 1 ]]
	cp "$BUILD"/{pmutest,pmutest.efi} .
	PMUTEST=./pmutest expect_refusal 'would overwrite an input' image -o pmutest.efi
}

@test "a signal during staging leaves no directory, no child process and an unchanged output" {
	mkdir bin output
	# shellcheck disable=SC2016 # the stub expands its own variables
	printf '%s\n' '#!/bin/sh' 'echo $$ >"$PID_FILE"; kill -"$SIGNAL" $PPID; exec sleep 60' >bin/mcopy
	chmod +x bin/mcopy
	echo previous >output/a.img
	for signal in INT TERM HUP; do
		for command in 'image -o output/a.img' 'image -o output/a.iso' 'run save=yes'; do
			# shellcheck disable=SC2086 # several arguments
			run env --default-signal PATH="$PWD/bin:$PATH" TMPDIR="$PWD/output" PID_FILE="$PWD/pid" \
				SIGNAL=$signal "$PMUTEST" $command
			[[ $(kill -l "$status") == "$signal" && ! -e /proc/$(<pid) ]]
			[[ $(ls -A output) == a.img && $(<output/a.img) == previous ]]
		done
	done
}

@test "a workload is copied to the image under a sanitized name" {
	printf '\xc3' >'my loop.v2'
	"$PMUTEST" image -o a.img event=instructions workload='./my loop.v2'
	print_image_options a.img | grep -x 'workload=my_loop.v2.bin'
	mtype -i a.img@@1M ::my_loop.v2.bin | cmp - 'my loop.v2'
	touch empty.bin
	expect_refusal 'from 1 byte' image -o a.img event=instructions workload=empty.bin
	echo ret >loop.asm
	expect_refusal 'nasm -f bin' image -o a.img event=instructions workload=loop.asm
}

@test "run loads a workload, and counts an event named in an event list" {
	mkdir lists
	echo '[{"EventName": "ex_ret_instr", "EventCode": "0xc0"}]' >lists/core.json
	printf '\x90\x90\x90\xc3' >nops.bin
	boot_qemu --cpu zen4 --events lists workload=nops.bin event=ex_ret_instr expect=ex_ret_instr:3..3
	expect_verdict PASS
	expect_output 'workload=nops.bin'
}
