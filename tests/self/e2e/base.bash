# shellcheck shell=bash disable=SC2034 # the tests use the names set here
# Boots an image on a QEMU machine that each test configures. Load this file after `load common`. The default image
# is the exerciser of tests/self/base, whose output starts with "begin" and ends with "end".

OVMF=${OVMF:-/usr/share/ovmf/OVMF.fd}
QEMU=${QEMU:-qemu-system-x86_64}
EXERCISER=$BUILD/self/exerciser.efi
QUIRKS_EXERCISER=$BUILD/self/quirky-exerciser.efi
QEMU_TIMEOUT=${QEMU_TIMEOUT:-120}

setup_file() {
	local tpm=$((0xfed40000)) rom=$BATS_FILE_TMPDIR/rom

	# As in tools/pmutest/firmware.c, 0xff bytes at the TPM's address prevent OVMF from waiting for a TPM.
	head -c $((2 ** 32 - tpm - $(stat -Lc %s "$OVMF"))) /dev/zero | tr '\0' '\377' | cat - "$OVMF" >"$rom"
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	LOG=com1.out
	COM1=(-chardev "pipe,id=com1,path=com1" -device "isa-serial,chardev=com1,index=0")
	mkfifo com1.in monitor.in
	touch com1.out monitor.out
}

teardown() {
	[[ -z ${QEMU_PID-} ]] || kill "$QEMU_PID" 2>/dev/null || true
}

# start_qemu QEMU-ARGUMENT...: starts a machine in the background, with COM1 writing to $LOG unless COM1=().
start_qemu() {
	: >com1.out
	timeout "$QEMU_TIMEOUT" "$QEMU" -accel tcg -machine "${BOARD:-pc},i8042=off" -cpu max -m 160 -nodefaults -nic none \
		-display none -no-reboot -bios "$BATS_FILE_TMPDIR/rom" -monitor pipe:monitor "${COM1[@]}" "$@" 3>&- &
	QEMU_PID=$!
}

# Waits until QEMU exits, and removes the carriage returns from $LOG.
wait_for_power_off() {
	wait "$QEMU_PID"
	QEMU_PID=
	[[ ! -f $LOG ]] || sed -i 's/\r$//' "$LOG"
}

stop_qemu() {
	send_monitor_command quit
	wait_for_power_off
}

send_monitor_command() {
	echo "$*" >monitor.in
}

count_matching_lines() {
	tr -d '\r' <"$LOG" | grep -acE -- "$1"
}

# wait_for_lines COUNT REGEX: waits until COUNT lines of $LOG match REGEX. Fails if QEMU exits first.
wait_for_lines() {
	until (($(count_matching_lines "$2") >= $1)); do
		kill -0 "$QEMU_PID" || { cat "$LOG" && return 1; }
		sleep 0.05
	done
}

# wait_for_replay REGEX: sends a key until two lines match REGEX. The key is repeated because the firmware consumes
# input that arrives while the log is being saved.
wait_for_replay() {
	local poll_count=0

	until (($(count_matching_lines "$1") >= 2)); do
		kill -0 "$QEMU_PID" || { cat "$LOG" && return 1; }
		((poll_count++ % 40)) || printf x >com1.in
		sleep 0.05
	done
}

# run_exerciser OPTIONS QEMU-ARGUMENT...: boots $IMAGE with OPTIONS and waits until it powers off.
run_exerciser() {
	start_qemu -kernel "${IMAGE:-$EXERCISER}" -append "finish=poweroff save=no $1" "${@:2}"
	wait_for_power_off
}

# run_with_quirks NAMES OPTIONS QEMU-ARGUMENT...: like run_exerciser, with the firmware quirks NAMES from
# tests/self/base/quirks.c.
run_with_quirks() {
	IMAGE=${IMAGE:-$QUIRKS_EXERCISER} run_exerciser "label=$1 $2" "${@:3}"
}

expect_all_ok() {
	expect_log '^ok '
	expect_log '^end$'
	refute_log '^not ok'
}

# make_usb_image [IMAGE]: writes usb.img, a FAT volume that boots IMAGE, and sets USB_DRIVE to the QEMU arguments
# that attach it.
make_usb_image() {
	mformat -C -T "${SECTORS:-4096}" -i usb.img ::
	mmd -i usb.img ::EFI ::EFI/BOOT
	mcopy -i usb.img "${1:-$EXERCISER}" ::EFI/BOOT/BOOTX64.EFI
	USB_DRIVE=(-device qemu-xhci -drive "if=none,id=usb,format=raw,file=usb.img" -device "usb-storage,drive=usb")
}

# write_usb_file NAME: copies standard input to the file NAME in usb.img.
write_usb_file() {
	mcopy -o -i usb.img - "::$1"
}

boot_usb_image() {
	start_qemu "${USB_DRIVE[@]}" "$@"
	wait_for_power_off
}

# make_acpi_table SIGNATURE REVISION HEX: sets TABLE to the arguments that add a table with that body.
make_acpi_table() {
	perl -e 'print pack "H*", $ARGV[0] =~ s/\s//gr' "$3" >"$1.body"
	TABLE=(-acpitable "sig=$1,rev=$2,data=$1.body")
}

# expect_banner_color RRGGBB: takes a screenshot, stops QEMU, and fails unless over 200,000 pixels have that color.
expect_banner_color() {
	send_monitor_command screendump screen.ppm
	stop_qemu
	(($(RGB=$1 perl -0777 -ne '$rgb = pack "H*", $ENV{RGB}; print scalar(() = /\Q$rgb/g)' screen.ppm) > 200000))
}
