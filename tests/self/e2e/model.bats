#!/usr/bin/env bats
# Tests the model's engine with a ROM that shares no code with pmutest's kernel. Set QEMU to test another QEMU
# binary, with any options that it needs.

load common

setup_file() {
	nasm "$ROOT/tests/self/guests/exact.asm" -o "$BATS_FILE_TMPDIR/exact.rom"
}

# run_rom PLUGIN-ARGUMENTS [QEMU-ARGUMENT...]
run_rom() {
	# shellcheck disable=SC2086 # QEMU may hold options
	run timeout 60 ${QEMU:-qemu-system-x86_64} -accel tcg -machine pc -cpu max -m 64 \
		-nodefaults -display none -no-reboot -bios "$BATS_FILE_TMPDIR/exact.rom" -debugcon stdio \
		-device isa-debug-exit,iobase=0xf4 -plugin "$BUILD/pmu-model.so,$1" "${@:2}" </dev/null
}

expect_lines() {
	local line

	for line; do
		grep -qx "$line" <<<"$output" || expect_output "the line $line"
	done
}

# expect_model_refusal TEXT PLUGIN-ARGUMENTS [QEMU-ARGUMENT...]
expect_model_refusal() {
	run_rom "${@:2}"
	expect_output "model: $1"
	[[ $status == 2 && ${#lines[@]} == 1 ]]
}

@test "counts are exact across faults and every other early exit from a block" {
	for arguments in cpu=zen{1,4},seed={1,2,3,4}; do
		run_rom "$arguments"
		expect_lines plain=2000 page_fault=9000 page_fault_far=2000 page_fault_loads=3000 bad_opcode=7000 \
			bad_msr=9000 breakpoint=4000 breakpoint_branches=3000 emulated=9000 device=5000 string=5000 \
			page_crossing=5000 self_modifying=5000 branch_to_next=2000 fault_in_loop=250120 \
			pattern_mispredicts=0
		# Seeds other than 1 may count a third of an event, or four events, for each miss.
		if [[ $arguments == *seed=1 ]]; then
			expect_lines flushed_misses=1000
		else
			grep -qxE 'flushed_misses=(1000|33[34]|4000)' <<<"$output"
		fi
	done
}

@test "an NMI can be delivered before any instruction, with registers and flags preserved" {
	for seed in 1 2 3; do
		run_rom cpu=zen4,seed=$seed
		expect_lines nmis=3000 wrong=0 places=61
	done
}

@test "the ROM detects corrupted flags" {
	run_rom cpu=zen4,fault=nmi-corrupts-flags
	expect_lines nmis=3000 'wrong=[1-9][0-9]*'
}

@test "a fault affects only the CPU that it names" {
	run_rom cpu=zen4,fault=dead-cache-misses@1 -smp 2
	expect_lines flushed_misses=1000
	run_rom cpu=ZEN4,fault=dead-cache-misses@0 -smp 2
	expect_lines flushed_misses=0
}

@test "a hypervisor's exits are counted on AMD" {
	run_rom cpu=zen4,hazard=hypervisor
	expect_lines plain=2000 'emulated=1100[0-3]'
}

@test "the APIC changes mode only as the manuals allow" {
	run_rom cpu=zen4
	expect_lines refused_modes=24
	run_rom cpu=zen3
	expect_lines refused_modes=146
	run_rom cpu=zen3,hazard=x2apic-locked
	expect_lines refused_modes=2345
}

@test "a transaction aborts immediately, and preserves registers and flags" {
	run_rom cpu=skylake
	expect_lines aborted=8
}

@test "repeated misuse is reported at most 4 times" {
	run_rom cpu=zen4,hazard=x2apic-locked
	expect_lines nmis=0
	[[ $(grep -c "^model: misuse: cpu 0: used the APIC's memory-mapped registers" <<<"$output") == [1-4] ]]
}

@test "the benchmark's plugin loads beside the model, and measures every NMI" {
	local measurements=$BATS_TEST_TMPDIR/measurements

	run_rom cpu=zen4 -plugin "$BUILD/bench/profiler.so,out=$measurements,count=on"
	expect_lines nmis=3000
	[[ $(grep -cx 'nmi [1-9][0-9]' "$measurements") == 3000 ]]
	grep -x 'instructions [1-9][0-9]*' "$measurements"
}

@test "an invalid argument gives one line and status 2" {
	expect_model_refusal "give cpu=PROFILE or cpuid=DUMP" seed=1
	expect_model_refusal "unknown profile 'zen9'; choose from " cpu=zen9
	expect_model_refusal "give one of cpu=PROFILE and cpuid=DUMP" cpu=zen3,cpu=zen4
	expect_model_refusal "unknown fault 'smi-storm'" cpu=zen3,fault=smi-storm
	expect_model_refusal "unknown fault ''" cpu=zen3,fault=
	expect_model_refusal "unknown hazard 'a\\nb'" cpu=zen3,hazard=$'a\nb'
	expect_model_refusal "no such CPU in 'overcount@2': the CPUs are 0 to 1" cpu=zen3,fault=overcount@2 -smp 2
	expect_model_refusal "the seed '-1' is not a whole number" cpu=zen3,seed=-1
	expect_model_refusal "unknown argument 'colour=red'" cpu=zen3,colour=red
}

@test "an unsupported QEMU configuration gives one line and status 2" {
	expect_model_refusal "CPUs cannot be added later" cpu=zen3 -smp 1,maxcpus=2
	expect_model_refusal "the model does not work with -icount" cpu=zen3 -icount 1
	expect_model_refusal "the model needs -cpu max" cpu=zen3 -cpu pentium3
}
