#!/usr/bin/env bats
# Tests that firmware and CPU start-up problems are reflected in the verdict of pmutest.efi.

load common
load base

MODEL=(-plugin "$BUILD/pmu-model.so,cpu=zen3" -smp 2)
SHORT_SELECTION=tests=nmi.self,count.instructions,overflow.demux,ibs.op_rip

# run_report FILE: runs `pmutest report` on a console capture or a saved log.
run_report() {
	run "$PMUTEST" report "$1"
}

@test "a CPU that does not start is named, and the run is not a pass" {
	IMAGE=$BUILD/self/quirky-pmutest.efi run_with_quirks ghost-cpu "effort=quick $SHORT_SELECTION" "${MODEL[@]}" -smp 4
	expect_log '^# warning: .*cpus=2 '
	expect_log '^# where: cpu=2 apic=9 '
	expect_log '^# verdict: result=INCOMPLETE .* fail=0 .* cpus=3/4 '
}

@test "the saved log and the serial capture are both valid, with the firmware called between tests" {
	make_usb_image "$BUILD/pmutest.efi"
	printf '%s\n' finish=poweroff effort=quick "$SHORT_SELECTION" | write_usb_file pmutest.cfg
	boot_usb_image "${MODEL[@]}" -vga std
	mtype -i usb.img ::logs/0001.log >saved
	for log in saved "$LOG"; do
		run_report "$log"
		expect_verdict PASS
	done
}

expect_pass_above_4g() {
	IMAGE=$BUILD/self/quirky-pmutest.efi run_with_quirks "high+$1" "effort=quick $SHORT_SELECTION $2" "${MODEL[@]}" \
		-machine max-ram-below-4g=128M -m 256
	run_report "$LOG"
	expect_verdict PASS
	expect_log '^# verdict: .* pass=4 '
}

@test "the verdict is PASS above 4 GiB with five-level paging" {
	expect_pass_above_4g five-levels ''
}

@test "the verdict is PASS above 4 GiB with firmware=exit" {
	expect_pass_above_4g changing-map firmware=exit
}

@test "a pattern that matches no test is refused with its line and the nearest name" {
	make_usb_image "$BUILD/pmutest.efi"
	printf '%s\r\n' finish=poweroff '' tests=count.instuctions | write_usb_file pmutest.cfg
	boot_usb_image
	expect_log '^# verdict: result=REFUSED .*pmutest.cfg line 3: .*count\.instructions'
}

@test "a file in UTF-16 is refused on serial and screen" {
	make_usb_image "$BUILD/pmutest.efi"
	iconv -t UTF-16 <<<effort=quick | write_usb_file pmutest.cfg
	start_qemu "${USB_DRIVE[@]}" -vga std -set drive.usb.throttling.iops-write=20
	wait_for_lines 1 '^# verdict: result=REFUSED .*UTF-16'
	wait_for_replay '^# verdict:'
	expect_banner_color 9a6700
}
