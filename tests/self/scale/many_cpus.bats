#!/usr/bin/env bats
# Tests machines with many CPUs. These tests take minutes, so only `make test-scale` runs them.

load ../e2e/common

export QEMU_TIMEOUT=900 BOOT_TIMEOUT=1800
load ../e2e/base

# SPARSE has two sockets of 160 cores with only the first two and last two present: APIC ids 0, 1, 414 and 415.
SPARSE=(-smp "2,sockets=2,cores=160,maxcpus=320" -device "max-x86_64-cpu,socket-id=1,core-id=158,thread-id=0"
	-device "max-x86_64-cpu,socket-id=1,core-id=159,thread-id=0")

require_qemu_10() {
	[[ -n ${QEMU10-} ]] || skip 'needs QEMU10=PROGRAM, a QEMU that emulates x2APIC'
}

@test "the exerciser starts and drives 255 CPUs" {
	run_exerciser '' -smp 255 -m 400
	expect_all_ok
	expect_log '^cpus: present=255 online=0-254$'
}

@test "the exerciser starts CPUs with ids above 255, in the firmware's x2APIC mode" {
	require_qemu_10
	QEMU=$QEMU10 BOARD=q35 run_exerciser '' "${SPARSE[@]}"
	expect_all_ok
	expect_log ' x2apic=1 '
	expect_log '^cpus: present=4 online=0-3$'
	expect_log '^cpu 3: apic=415 socket=1 core=159 thread=0$'
}

# The model does not support CPU hotplug slots, so every CPU is present. The ninth socket starts at APIC id 256.
@test "the model passes with ids above 255" {
	require_qemu_10
	boot_qemu --qemu "$QEMU10" --smp 153 'tests=nmi.*,count.instructions,overflow.demux,ibs.op_rip' \
		-- -machine q35 -smp sockets=9,cores=17,threads=1
	expect_verdict PASS
	expect_log '^# verdict: .* cpus=153/153 '
}

@test "the log of 255 CPUs is at most 1.25 times that of 2, and under 48 KiB" {
	boot_qemu --smp 2
	expect_verdict PASS
	small=$(stat -c %s "$LOG")
	boot_qemu --smp 255
	expect_verdict PASS
	expect_log '^# verdict: .* cpus=255/255 '
	large=$(stat -c %s "$LOG")
	echo "# $small bytes at 2 CPUs, $large at 255" >&3
	((4 * large <= 5 * small && large < 48 * 1024))
}
