#!/usr/bin/env bats
# Tests machine checks, which are injected with the monitor's `mce CPU BANK STATUS MCG_STATUS ADDRESS MISC`.

load common
load base

RECOVERABLE='0xbd000000000000c0 0x5 0x1234000 0x8c' # VAL, UC, EN, MISCV, ADDRV, S; RIPV, MCIP
FATAL='0xb200000000000135 0x4 0 0' # VAL, UC, EN, PCC; MCIP

@test "repeated machine checks are logged by bank and cleared, and an idle CPU survives a fatal one" {
	start_qemu -kernel "$EXERCISER" -append 'finish=poweroff save=no tests=machine_checks iterations=4' -smp 2
	wait_for_lines 1 '^waiting for machine checks'
	count=0
	for arguments in "0 3 $RECOVERABLE" "0 4 $RECOVERABLE" "1 1 $FATAL" "1 1 $RECOVERABLE"; do
		send_monitor_command "mce $arguments"
		wait_for_lines $((++count)) '^machine check: '
	done
	wait_for_power_off
	expect_all_ok
	for location in 'cpu=0 .* bank=3' 'cpu=0 .* bank=4' 'cpu=1 .* mcg_status=0x5 bank=1'; do
		expect_log "^machine check: $location status=0xbd000000000000c0 address=0x1234000 misc=0x8c$"
	done
	expect_log '^machine check: cpu=1 rip=0x[0-9a-f]+ mcg_status=0x4 bank=1 status=0xb200000000000135$'
}

start_firmware_call() {
	start_qemu -kernel "$EXERCISER" -append 'finish=reboot save=no tests=firmware_machine_check' -smp 2
	wait_for_lines 1 '^waiting for a machine check in the firmware'
}

@test "a recoverable machine check during a firmware call is logged, and the call returns" {
	start_firmware_call
	send_monitor_command "mce 0 2 $RECOVERABLE"
	wait_for_power_off
	expect_all_ok
	expect_log '^machine check: cpu=0 .* bank=2 '
}

@test "a fatal machine check during a firmware call is logged, and ends the run" {
	start_firmware_call
	send_monitor_command "mce 0 2 $FATAL"
	wait_for_power_off
	expect_log '^# warning: text="machine check: cpu=0 .* bank=2 status=0xb200000000000135"$'
	expect_log '^Bail out! unrecoverable machine check: exception=#MC '
}

# On an AP, a fatal machine check ends at most the current job, so the run reaches its verdict.
@test "machine checks during a soak fail no test, are in the log, and make the run INCOMPLETE" {
	start_qemu -kernel "$BUILD/pmutest.efi" -plugin "$BUILD/pmu-model.so,cpu=zen3" -smp 2 \
		-append 'finish=poweroff save=no effort=quick tests=count.instructions cpus=1 duration=4'
	wait_for_lines 1 '^# running: '
	send_monitor_command "mce 1 3 $RECOVERABLE"
	wait_for_lines 1 'machine check: cpu=1 .* bank=3 '
	send_monitor_command "mce 1 4 $FATAL"
	wait_for_power_off
	expect_log '^# warning: .*text="machine check: cpu=1 .* bank=4 status=0xb200000000000135"'
	expect_log '^# verdict: result=INCOMPLETE .* fail=0 .* reason="a machine check occurred"'
}
