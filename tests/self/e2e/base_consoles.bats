#!/usr/bin/env bats
# Tests the selection of the serial console, and the screen output.
# shellcheck disable=SC2034 # base.bash reads COM1

load common
load base

# make_uart NAME PORT: sets UART to the QEMU arguments for a UART at PORT that writes to the file NAME.
make_uart() {
	UART=(-chardev "file,id=$1,path=$1" -device "isa-serial,chardev=$1,iobase=$2,irq=5")
}

expect_whole_log_once() {
	sed -i 's/\r$//' "$1"
	LOG=$1 expect_all_ok
	[[ $(grep -ac '^begin$' "$1") == 1 ]]
	! sed -n '/^begin$/,$p' "$1" | LC_ALL=C grep -a '[^ -~]'
}

@test "COM1 and COM2 both get the whole log once, with no display and the firmware on both" {
	make_uart com2 0x2f8
	run_exerciser tests=draw "${UART[@]}"
	expect_whole_log_once com1.out
	expect_whole_log_once com2
	expect_log ' console=io:0x3f8,115200\+io:0x2f8,115200 screen=none '
}

@test "the log goes to COM2 if it is the only UART" {
	COM1=()
	make_uart com2 0x2f8
	run_exerciser tests=draw "${UART[@]}"
	expect_whole_log_once com2
}

@test "with no UART the run finishes, and the log is on the USB drive" {
	COM1=()
	make_usb_image
	write_usb_file pmutest.cfg <<<finish=poweroff
	boot_usb_image
	mtype -i usb.img ::logs/0001.log >saved
	expect_whole_log_once saved
	LOG=saved expect_log ' console=none '
}

@test "with no UART and no display the log goes to the firmware's own console" {
	COM1=()
	run_with_quirks own-console tests=draw -debugcon file:firmware_console
	expect_whole_log_once firmware_console
}

@test "SPCR's port and baud rate take precedence over COM1" {
	make_uart com3 0x3e8
	make_acpi_table SPCR 2 "00000000 01080001 e803000000000000 0104 00000000 06 00 01 00 00 00 ffffffff $(printf %024d 0)"
	run_exerciser tests=draw "${UART[@]}" "${TABLE[@]}"
	expect_whole_log_once com3
	LOG=com3 expect_log ' console=io:0x3e8,57600 '
	refute_log '^begin'
	expect_log 'serial console: io:0x3e8'
}

@test "an absent SPCR port falls back to COM1" {
	make_acpi_table SPCR 2 "00000000 01080001 e803000000000000 0104 00000000 07 00 01 00 00 00 ffffffff $(printf %024d 0)"
	run_exerciser tests=draw "${TABLE[@]}"
	expect_whole_log_once com1.out
}

@test "an SPCR port that answers but has no scratch register does not exclude COM1" {
	make_acpi_table SPCR 2 "00000000 00080000 0000d2fe00000000 0104 00000000 07 00 01 00 00 00 ffffffff $(printf %024d 0)"
	run_exerciser tests=draw "${TABLE[@]}"
	expect_whole_log_once com1.out
	expect_log ' console=mmio8:0xfed20000\+io:0x3f8,'
}

@test "console=mmio8: selects a register stride of 1 byte" {
	run_exerciser 'tests=draw console=mmio8:0xfed20001'
	expect_log 'serial console: mmio8:0xfed20001'
}

@test "the log goes to a port that only DBG2 lists" {
	make_uart debug 0x2e8
	make_acpi_table DBG2 0 '2c000000 01000000  00 2800 01 0200 2600 0000 0000 0080 0000 0000 1600 2200
		01080001 e802000000000000 08000000 2e00'
	run_exerciser tests=draw "${UART[@]}" "${TABLE[@]}"
	expect_whole_log_once debug
}

@test "the log goes to a PCI UART" {
	COM1=()
	run_exerciser tests=draw -chardev file,id=card,path=card -device pci-serial,chardev=card
	expect_whole_log_once card
}

@test "the log goes to a PCI UART at an offset from BAR0" {
	COM1=()
	run_exerciser tests=draw -chardev file,id=card,path=card -device pci-serial-2x,chardev2=card
	expect_whole_log_once card
}

@test "console= selects the port and the baud rate" {
	make_uart com2 0x2f8
	run_exerciser 'tests=draw console=com2,9600' "${UART[@]}"
	expect_whole_log_once com2
	LOG=com2 expect_log ' console=io:0x2f8,9600 '
	refute_log '^begin'
}

@test "console= with an absent UART falls back, with a warning" {
	run_exerciser 'tests=draw console=com2'
	expect_log '^warning: no UART responds at 0x2f8'
}

@test "a UART that never empties does not stop the run" {
	make_usb_image
	printf '%s\n' finish=poweroff tests=flood console=mmio32:0xfed20000 | write_usb_file pmutest.cfg
	boot_usb_image
	mtype -i usb.img ::logs/0001.log >saved
	LOG=saved expect_log ' console=mmio32:0xfed20000 '
	expect_whole_log_once saved
}

@test "a serial line that stalls for 3 seconds loses no output" {
	COM1=(-serial pipe:slow)
	mkfifo slow.in slow.out
	start_qemu -kernel "$EXERCISER" -append 'finish=poweroff save=no tests=flood'
	{ sed -u '/^running flood/q' && sleep 3 && cat; } <slow.out >received
	wait_for_power_off
	expect_whole_log_once received
	[[ $(grep -cE '^[0-9]{4} 0{995}$' received) == 100 ]]
}

@test "binary load options are ignored; by default the machine halts, and prints its log again on a key" {
	start_qemu -kernel "$QUIRKS_EXERCISER" -append 'label=binary-options finish=poweroff'
	wait_for_lines 1 '^end$'
	wait_for_replay '^end$'
	stop_qemu
	expect_log '^options: effort=full stimulus=1 label=""$'
	expect_log '^warning: the log is not saved: there is no boot volume$'
	sed -n '/^begin$/,/^end$/p' "$LOG" >twice
	split -n l/2 twice
	cmp xaa xab
}

expect_red_banner() {
	start_qemu -kernel "$EXERCISER" -append 'save=no tests=draw,hang' "$@"
	wait_for_lines 1 '^hanging$'
	expect_banner_color c01c28
}

@test "the verdict fills much of the screen" {
	expect_red_banner -vga std
	expect_log ' screen=1280x800 '
}

@test "the verdict also fills a display that has no frame buffer" {
	expect_red_banner -device virtio-gpu-pci
}
