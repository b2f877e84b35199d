#!/usr/bin/env bats
# Tests the log, the verdicts and the options of a run. The matrix and the sweep cover the test suites.

load common

@test "four CPUs pass, their identical log lines are merged, and prove accepts the log" {
	boot_qemu --cpu zen4 --smp 4 'tests=nmi.*,platform.*,count.instructions,overflow.demux'
	expect_verdict PASS
	expect_log '^# cpu: cpus=0-3 vendor=AuthenticAMD family=0x19 model=0x11 '
	expect_log '^# data: test=count.instructions events=1[0-9]{6} excess=0'
	expect_log '^# verdict: result=PASS platform=model .* cpus=4/4 counters=6/6 '
	prove -e cat "$LOG"
}

@test "without a PMU the NMI tests pass, and the NO-PMU verdict gives the reason" {
	boot_qemu --no-model
	expect_verdict NO-PMU
	[[ $(grep -ac '^ok [0-9]* nmi\.[a-z]*.\?$' "$LOG") == 5 ]]
	expect_log '^# verdict: result=NO-PMU platform=hypervisor .* reason="the hypervisor offers no '
	run ! prove -e cat "$LOG"
}

@test "a fault on one CPU is reported for only that CPU, with the selector, topology and source" {
	boot_qemu --cpu zen4 --smp 4 --fault overcount@2 tests=count.instructions
	expect_verdict FAIL
	expect_log '^# failed: test=count.instructions cpus=2 counter=1 .*check=instructions expected=100002 observed=100003 select=0x4300c0 .* trials_n=[0-9]+'
	refute_log '^# (failed|where): .*cpus?=[013]'
	expect_log '^# where: cpu=2 apic=2 socket=0 core=2 thread=0'
	expect_log '^# source: test=count.instructions text="'
}

@test "a status bit that leaks in every NMI gives one warning per bit for the whole machine" {
	boot_qemu --cpu zen4 --smp 4 --fault status-leak tests=overflow.delivery,overflow.inactive_status
	expect_verdict FAIL
	expect_log '^# warning: .*global status bit [0-5] '
	[[ -z $(grep -ao 'global status bit [0-9]*' "$LOG" | sort | uniq -d) ]]
	(($(wc -l <"$LOG") < 50))
}

@test "a storm of NMIs fails its test, and the run continues" {
	boot_qemu --cpu zen4 --smp 1 --fault nmi-storm tests=overflow.reload,bench.rand_switch iterations=10000
	expect_verdict FAIL
	expect_log '^# failed: test=overflow.reload .*check=nmi_storm '
	expect_log '^ok 2 bench.rand_switch'
}

@test "an exception fails its test with the registers, and the run continues" {
	boot_qemu --cpu zen4 --smp 1 --fault rdpmc-privileged tests=platform.rdpmc,count.window
	expect_verdict FAIL
	expect_log '^# failed: test=platform.rdpmc .*ring=3 check=exception .*observed=#GP instruction=rdpmc rdpmc_index=0x0 .* rip=0x.* r15=0x'
	expect_log '^ok 2 count.window'
}

@test "the platform's NMIs are logged, and fail nothing" {
	boot_qemu --cpu zen4 --smp 1 --hazard foreign-nmi tests=count.conditional,overflow.spurious
	expect_verdict PASS
	expect_log '^# nmi: test=count.conditional cpu=0 rip=0x[0-9a-f]+ reason=0x[0-9a-f]{2} count=[0-9]+'
}

@test "an NMI that nests because an SMI unblocked NMIs fails no test" {
	boot_qemu --cpu zen4 --smp 1 --hazard smi-unblocks-nmis tests=nmi.latched
	expect_verdict PASS
	expect_log '^# data: test=nmi.latched .*nested=[1-9]'
}

@test "a test that nested NMIs abort in every attempt is inconclusive" {
	boot_qemu --cpu zen4 --fault nmi-not-blocked tests=nmi.registers,count.window
	expect_log '^ok 1 nmi.registers # SKIP inconclusive: '
	expect_log '^ok 2 count.window$'
}

@test "a dead counter in a guest gives a warning about the host's NMI watchdog" {
	boot_qemu --cpu zen4 --smp 1 --hazard hypervisor --fault dead-counter tests=platform.alive
	expect_verdict FAIL
	expect_log '^# warning: .*nmi_watchdog=0'
}

@test "SMIs in every window are inconclusive" {
	boot_qemu --cpu zen4 --smp 1 --hazard smi-storm tests=count.cache
	expect_verdict INCOMPLETE
	expect_log '^ok 1 count.cache # SKIP inconclusive: no clean run within the limit of 24 attempts: 24 had an SMI'
}

@test "a counter that firmware owns is reported and not used, unless intrusive=yes" {
	boot_qemu --cpu zen4 --smp 1 --hazard firmware-counter tests=platform.alive
	expect_verdict PASS
	expect_log '^# warning: cpus=0 text="counter [0-5] not tested: in use by firmware'
	expect_log ' counters=5/6 '

	boot_qemu --cpu zen4 --smp 1 --hazard firmware-counter tests=platform.alive intrusive=yes
	expect_log '^# verdict: result=PASS .* counters=6/6 '
}

@test "a run in which every test skips is INCOMPLETE, and a required test that skips fails" {
	boot_qemu --smp 1 tests=count.global_enable
	expect_verdict INCOMPLETE
	expect_log 'reason="every selected test skipped"'

	boot_qemu --smp 1 tests=count.global_enable,platform.alive 'require=*'
	expect_verdict FAIL
	expect_log '^# failed: test=count.global_enable .*check=required expected=pass observed=skip reason="needs global'
	expect_log '^ok 1 platform.alive'
}

@test "cpus= can exclude the boot CPU, and a nonexistent CPU is refused" {
	boot_qemu --smp 3 cpus=1-2 --fault dead-counter@0 tests=nmi.cross,platform.alive
	expect_verdict PASS
	expect_log ' cpus=2/3 '

	boot_qemu --smp 2 cpus=0,2
	expect_verdict REFUSED
	expect_log '^not ok 1 run.complete'
	expect_log 'reason="cpus: there is no CPU 2; the last is 1"'
}

@test "a pattern that selects nothing is refused, with the closest name" {
	expect_refusal "did you mean 'count.branches'?" run tests=count.brnaches
	expect_refusal "did you mean 'overflow.*'?" run tests=overflow
	expect_refusal "matches no test that is selected" run 'tests=nmi.*' 'require=count.*'
	expect_refusal "leaves no test to run" run 'tests=nmi.self,-nmi.*'
}

@test "bench.rand_switch counts branches exactly, even with an overcount erratum" {
	boot_qemu --smp 1 tests=bench.rand_switch iterations=2000003
	expect_verdict PASS
	expect_log '^# data: test=bench.rand_switch iterations=2000003 branches=6000009 .*misses_per_iteration=0.9(49|50|51)'
}

@test "a soak prints a failure once, with the round that replays it, and counts the rest" {
	boot_qemu --cpu zen4 --smp 1 --fault carry-32-lost tests=platform.carry,platform.rdpmc repeat=50 stimulus=7
	expect_verdict FAIL
	[[ $(grep -ac '^# failed:' "$LOG") == 1 ]]
	expect_log '^# soak: test=platform.carry rounds=1 failed=1 inconclusive=0 first_round=1 stimulus=7'
	expect_log '^# soak: test=platform.carry rounds=50 failed=50 '
	expect_log '^# soak: test=platform.rdpmc rounds=50 failed=0 '
	(($(grep -avc '^# running:' "$LOG") < 23))
}

@test "a reset in a soak is attributed to the test and round that were running" {
	boot_qemu --smp 1 --fault reset tests=overflow.delivery,pebs.demux repeat=1000
	expect_verdict INCOMPLETE
	expect_output 'while overflow.delivery was running in round 2'
}

@test "a soak announces every round, in far fewer lines than rounds" {
	boot_qemu --smp 1 tests=platform.ownership,pebs.demux repeat=1000
	expect_verdict PASS
	expect_log '^# soak: test=platform.ownership rounds=1000 '
	(($(grep -ac '^# running:' "$LOG") < 200))
	awk -F '[ =]' '/^# running: test=pebs.demux/ { has_gap += $6 != last + 1; last = $7 == "last_round" ? $8 : $6 }
		END { exit has_gap || last != 1000 }' "$LOG"
}

@test "IBS without an interrupt is polled: a healthy CPU passes and dead IBS fails" {
	boot_qemu --smp 1 --hazard ibs-lvt-unassigned tests=ibs.interrupt,ibs.op_spread,ibs.fetch_address
	expect_verdict PASS
	expect_log '^# untested: feature=ibs_interrupt cpus=0 cause=firmware '
	expect_log '^# verdict: .* pass=2 fail=0 known=0 skip=1 '

	boot_qemu --smp 1 --hazard ibs-lvt-unassigned --fault ibs-dead tests=ibs.op_spread,ibs.fetch_address
	expect_verdict FAIL
	expect_log '^# verdict: .* pass=0 fail=2 '
}

@test "PEBS whose only counter firmware uses is INCOMPLETE, unless its suite is not selected" {
	local machine=(--cpu goldmont --seed 2 --smp 1 --hazard firmware-counter)

	boot_qemu "${machine[@]}" tests=platform.alive,pebs.period
	expect_verdict INCOMPLETE
	expect_log '^# untested: feature=pebs cpus=0 cause=firmware reason=".*intrusive=yes'
	expect_log '^# verdict: .* reason="pebs is advertised but untested \(cause: firmware\)'

	boot_qemu "${machine[@]}" tests=platform.alive
	expect_verdict PASS
	refute_log '^# untested:'
}

@test "a soak by duration shows progress, and ends" {
	boot_qemu --smp 1 tests=nmi.idle duration=6s
	expect_verdict PASS
	expect_log '^# progress: round=[0-9]+ elapsed=[0-9]+ failed=0 test=nmi.idle'
}

@test "docs/tests.md matches the image's tests and errata" {
	"$ROOT/tools/list-tests" | diff "$ROOT/docs/tests.md" -
}
