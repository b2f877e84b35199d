#!/usr/bin/env bats
# Tests the options, workload and log files on the boot volume, and the finish= actions.

load common
load base

print_saved_log() {
	mtype -i usb.img "::logs/$1.log"
}

@test "the saved log equals the console log, and earlier logs are preserved" {
	make_usb_image
	write_usb_file pmutest.cfg <<<finish=poweroff
	mmd -i usb.img ::logs
	write_usb_file logs/0002.LOG <<<earlier
	write_usb_file logs/0041.log <<<later
	write_usb_file logs/notes.txt <<<notes
	boot_usb_image -smp 3
	expect_all_ok
	refute_log '^warning'
	diff <(print_saved_log 0042) <(sed -n '/^begin$/,$p' "$LOG")
	[[ $(print_saved_log 0002) == earlier && $(print_saved_log 0041) == later ]]
}

@test "after a hang and a power loss, the saved log ends with the name of the running test" {
	make_usb_image
	write_usb_file pmutest.cfg <<<tests=sleeps,hang
	start_qemu "${USB_DRIVE[@]}" -smp 2
	wait_for_lines 1 '^hanging$'
	stop_qemu
	[[ $(print_saved_log 0001 | tail -n 2) == $'ok sleeps\nrunning hang' ]]
}

@test "a log longer than its memory buffer is saved completely" {
	SECTORS=16384 make_usb_image
	printf '%s\n' finish=poweroff console=none tests=flood iterations=5000 | write_usb_file pmutest.cfg
	boot_usb_image
	diff <(print_saved_log 0001 | sed -En 's/ 0{995}$//p') <(seq -w 5000)
	refute_log '^begin'
}

expect_one_warning() {
	expect_all_ok
	expect_log "^warning: $1"
	[[ $(grep -ac '^warning' "$LOG") == 1 ]]
}

@test "a read-only USB drive gives one warning" {
	make_usb_image
	printf '%s\n' finish=poweroff tests=sleeps | write_usb_file pmutest.cfg
	boot_usb_image -set drive.usb.readonly=on
	expect_one_warning 'the log is not saved: the boot volume is read-only$'
}

@test "a USB drive that fills up gives one warning" {
	make_usb_image
	printf '%s\n' finish=poweroff tests=flood,hang | write_usb_file pmutest.cfg
	free=$(mdir -i usb.img :: | sed -n 's/bytes free//p' | tr -d ' ')
	head -c $((free - 20000)) /dev/zero | write_usb_file filler
	start_qemu "${USB_DRIVE[@]}"
	wait_for_lines 1 '^hanging$'
	stop_qemu
	[[ $(grep -a '^warning' "$LOG") == 'warning: the rest of the log is not saved: the boot volume is full' ]]
	print_saved_log 0001 | grep -q '^running flood$'
}

@test "a regular file named logs is not modified" {
	make_usb_image
	printf '%s\n' finish=poweroff tests=sleeps | write_usb_file pmutest.cfg
	write_usb_file logs <<<mine
	boot_usb_image
	expect_one_warning 'the log is not saved: a path names a file instead of a directory'
	[[ $(mtype -i usb.img ::logs) == mine ]]
}

@test "a pmutest.cfg with a BOM and CRLF is parsed, and its workload is loaded" {
	make_usb_image
	printf '\xef\xbb\xbfFinish = PowerOff\r\n\r\nTESTS="Sleeps" # short\r\nlabel = rack 4\r\nworkload=code/My.bin' |
		write_usb_file pmutest.cfg
	mmd -i usb.img ::code
	printf 123456789 | write_usb_file code/my.bin
	write_usb_file pmutest.cfg.txt <<<effort=quick
	boot_usb_image
	expect_log '^options: effort=full stimulus=1 tests=sleeps workload=code/My.bin label="rack 4"$'
	expect_log '^workload: size=9 crc32=cbf43926$'
	expect_one_warning 'pmutest.cfg.txt is ignored'
}

@test "a refusal names the line and is saved to the USB drive, even with firmware=exit" {
	make_usb_image
	printf '%s\n' firmware=exit efort=quick finish=poweroff | write_usb_file pmutest.cfg
	boot_usb_image
	print_saved_log 0001 | grep -Fx "refused: pmutest.cfg line 2: unknown option 'efort'; did you mean effort?"
}

@test "a workload above the size limit is refused" {
	make_usb_image
	printf '%s\n' finish=poweroff workload=big.bin | write_usb_file pmutest.cfg
	head -c $((1024 * 1024 + 1)) /dev/zero | write_usb_file big.bin
	boot_usb_image
	expect_log '^refused: pmutest.cfg line 2: cannot read big.bin: it is larger than 1 MiB$'
}

@test "firmware=exit succeeds although the memory map changes" {
	run_with_quirks changing-map firmware=exit -smp 2
	expect_log 'leaving boot services$'
	expect_all_ok
	refute_log '^warning'
}

expect_reboot() {
	start_qemu -kernel "$1" -append "finish=reboot save=no tests=draw $2" -smp 2 -action reboot=reset
	wait_for_lines 2 '^end$'
	stop_qemu
}

@test "finish=reboot starts the machine again" {
	expect_reboot "$EXERCISER"
}

@test "finish=reboot also works when ResetSystem returns" {
	expect_reboot "$QUIRKS_EXERCISER" label=no-reset
}

@test "when ResetSystem returns from a power-off, the machine halts and no emulator's port is tried" {
	start_qemu -kernel "$QUIRKS_EXERCISER" -append 'finish=poweroff save=no tests=draw label=no-reset' \
		-device isa-debug-exit,iobase=0xf4 -device isa-debug-exit,iobase=0x604
	wait_for_lines 1 'did not power the machine off'
	wait_for_replay '^end$'
	stop_qemu
}
