#!/usr/bin/env bats
# Tests that a failure is attributed to its cause: the diagnosis, decoded registers, stuck state and NMIs.

load common

@test "one faulty counter gives one diagnosis, which every report format carries" {
	local text='every failure is an excess on this counter; no other CPU fails'

	boot_qemu --cpu zen4 --fault overcount@1 tests=count.instructions,count.branches,count.taken
	expect_verdict FAIL
	[[ $(grep -a -B 1 '^# tested:' "$LOG") == "# diagnosis: cpus=1 counter=1 tests=3 text=\"$text\""* ]]
	expect_log '^# failed: test=count.branches .* select=0x4300c2 .* select_fields=EVENT:0xc2,USR,OS,EN'
	[[ ${lines[1]} == "DIAGNOSIS cpus=1 counter=1: $text" ]]
	[[ $(grep -c '^FAIL count' <<<"$output") == 3 && $(grep -c 'rerun:' <<<"$output") == 1 ]]

	run -1 "$PMUTEST" report --format json "$LOG"
	expect_output "\"diagnosis\":{\"cpus\":\"1\",\"counter\":1,\"tests\":3,\"text\":\"$text\"}"
	run -1 "$PMUTEST" report --format junit "$LOG"
	expect_output "<property name=\"diagnosis\" value=\"cpus=1 counter=1: $text\"/>"
	run -1 "$PMUTEST" report --format html "$LOG"
	[[ ${output%%<h2>*} == *"<b>Diagnosis:</b> cpus=1 counter=1: $text"* ]]
}

@test "a stuck status bit fails the test that left it, and no later test" {
	boot_qemu --cpu zen4 --smp 1 --fault status-stuck tests=overflow.status,overflow.inactive_status
	expect_verdict FAIL
	expect_log '^# failed: test=overflow.status .*counter=1 check=status_clears .* msr_name=AMD_GLOBAL_STATUS extra_bits=PMC1'
	expect_log '^# warning: .*counter 1 cannot be reset'
	expect_log '^# verdict: .* pass=1 fail=1 '
}

@test "a counter that cannot be stopped fails the test that started it, and no later test" {
	boot_qemu --cpu zen4 --smp 1 --fault unstoppable-counter tests=platform.alive,count.enable
	expect_log '^# failed: test=platform.alive .*counter=3 check=pmu_idle '
	expect_log '^ok 2 count.enable'
}

@test "NMIs that prevent a clean run, and stop with the PMU off, are a failure of the PMU" {
	boot_qemu --cpu haswell --smp 1 --fault frequent-spurious-pmis tests=lbr.freeze
	expect_log '^# failed: test=lbr.freeze .*check=pmu_nmis .* unknown_when_off=0 .* nmi_origin=pmu'
}

@test "a stuck status bit and PMIs from a full PEBS buffer are known on a CPU that lists them" {
	boot_qemu --cpu ivybridge --smp 1 tests=pebs.maximum,overflow.in_flight,overflow.status
	expect_verdict PASS
	expect_log '^ok [0-9] pebs.maximum # KNOWN '
	expect_log '^# erratum: test=overflow.in_flight id=intel_bv38 .*status=observed'
}
