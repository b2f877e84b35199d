#!/usr/bin/env bats
# Tests the results on AMD profiles. The matrix covers the faults, and the sweep covers the seeds and hazards.

load common
load cpuid

expect_known() {
	local name

	for name; do
		expect_log "^ok [0-9]+ errata\.amd_$name # KNOWN "
	done
}

expect_passed() {
	local name

	for name; do
		expect_log "^ok [0-9]+ $name\$"
	done
}

@test "Zen 1's errata are KNOWN, and their workarounds pass" {
	boot_qemu --cpu zen1 --smp 1 'tests=errata.amd_*'
	expect_verdict PASS
	expect_known 990 1023 1054 spec_lock_map
	expect_passed errata.amd_1023_workaround errata.amd_1054_workaround
}

@test "Zen 2 raises unknown NMIs with IBS in deep idle, and none in the two control cases" {
	boot_qemu --cpu zen2 --smp 1 tests=errata.amd_1215,errata.amd_1291
	expect_verdict PASS
	expect_known 1215 1291
	expect_log 'case=pmu_off unknown_nmis=0 microseconds=[1-9]'
	expect_log 'case=ibs_busy unknown_nmis=0 microseconds=[1-9][0-9]* samples=[1-9]'
	expect_log 'case=ibs_deep_idle unknown_nmis=[1-9].* cc6_entries=[1-9]'
}

@test "Zen 3's errata are KNOWN, and their workarounds pass" {
	boot_qemu --cpu zen3 --smp 1 'tests=errata.amd_*,ibs.op_misses' intrusive=yes
	expect_verdict PASS
	expect_known 1197 1238 1292 1293 1347 spec_lock_map
	expect_passed errata.amd_{1197,1292,1293,1347,spec_lock_map}_workaround
	[[ $(grep -ac '^# data: test=errata.amd_1292_workaround case=r' "$LOG") == 13 ]]
	expect_log '^# erratum: test=errata.amd_1215 .*status=not-observed listed=no .*exposure=[1-9]'
	expect_log '^# histogram: test=ibs.op_misses name=latency unit=cycles '
}

@test "without CC6, its errata are not exercised" {
	boot_qemu --cpu zen2 --smp 1 --hazard no-cc6 tests=errata.amd_1215,errata.amd_1054,ibs.registers
	expect_verdict PASS
	expect_log '^# erratum: test=errata.amd_1215 .*status=not-exercised'
		expect_log '^ok [0-9]+ errata.amd_1215 # SKIP not exercised: .*CC6'
	expect_log '^ok [0-9]+ errata.amd_1054 # SKIP not exercised: .*CC6'
}

@test "a sporadic overcount in every sampling round does not fail overflow.demux" {
	boot_qemu --cpu zen3 --seed 7 --smp 1 tests=overflow.demux
	expect_verdict PASS
}

@test "a constant overcount is not attributed to an erratum" {
	local cpu

	for cpu in zen1 zen2 zen3; do
		boot_qemu --cpu $cpu --smp 1 --fault overcount tests=count.instructions
		expect_verdict FAIL
	done
}

@test "IBS that firmware disables is skipped, with instructions to enable it" {
	boot_qemu --cpuid <(print_amd_dump zen1-ibs-disabled) --smp 1 'tests=ibs.*,platform.*'
	expect_verdict PASS
	expect_log '^ok [0-9]+ ibs.registers # SKIP .*enable IBS in its setup'
	refute_log '^ok [0-9]+ ibs\.[a-z_0-9]+$'
}

@test "a CPU with only op sampling runs the op tests" {
	boot_qemu --cpuid <(print_amd_dump zen3-op-only) --smp 1 'tests=ibs.*,brs.ring'
	expect_verdict PASS
	expect_passed ibs.op_rip ibs.demux ibs.interrupt
	expect_log '^ok [0-9]+ ibs.fetch_address # SKIP needs IBS fetch sampling'
	expect_log '^ok [0-9]+ brs.ring # SKIP needs AMD Branch Sampling'
}

# The model gives these CPUs errata 420, 717 and 718, each of which fails a test without its workaround.
@test "CPUs before Zen run the IBS tests that they support, and skip Zen's errata tests" {
	local dump

	for dump in k10 bulldozer; do
		boot_qemu --cpuid <(print_amd_dump "$dump") --smp 1 'tests=ibs.*,errata.amd_*'
		expect_verdict PASS
		expect_passed ibs.{op_rip,fetch_address,disabled,op_branches,op_tlb}
		expect_log '^ok [0-9]+ errata.amd_1292 # SKIP needs an AMD Zen core'
	done
}

@test "an unknown future Zen model passes, although locked instructions make it overcount" {
	boot_qemu --cpuid <(print_amd_dump future-zen) --smp 1 tests=errata.amd_spec_lock_map,errata.amd_1215
	expect_verdict PASS
	expect_passed errata.amd_1215
	expect_log '^ok [0-9]+ errata.amd_spec_lock_map # SKIP needs a known core'
}

# With this seed the handler's cycles count, its instructions do not, and Zen 1 has no event for SMIs.
@test "SMIs that add only cycles do not fail ibs.cycle_rate" {
	boot_qemu --cpu zen1 --smp 1 --seed 29 --hazard smi-storm tests=ibs.cycle_rate
	expect_verdict INCOMPLETE
}

@test "behaviour that AMD does not document causes a skip, not a failure" {
	boot_qemu --cpu zen4 --smp 1 --hazard ibs-blind-prefetch tests=errata.amd_1293,ibs.op_misses
	expect_verdict PASS
	expect_log '^ok [0-9]+ errata.amd_1293 # SKIP not exercised: no prefetch reported an L2 miss'

	boot_qemu --cpu zen3 --smp 1 --hazard brs-hidden-offset tests=brs.partial,brs.ring
	expect_verdict PASS
	expect_log '^ok [0-9]+ brs.partial # SKIP needs MSROFF'
}

@test "tests that share an experiment report the same measurements" {
	boot_qemu --cpu zen4 --smp 1 --fault erratum-1292 tests=errata.amd_1291,errata.amd_1292
	expect_verdict FAIL
	# The exposures differ, because only erratum 1292 covers floating-point events.
	[[ $(grep -ao 'case=r0c0 events=[1-9].* excess=[1-9].*' "$LOG" | uniq -c) =~ ^\ +2\ [^$'\n']*$ ]]
	[[ $(grep -a '^# erratum: ' "$LOG" | grep -o 'symptoms=[1-9][0-9]*' | uniq -c) =~ ^\ +2\ [^$'\n']*$ ]]
}

# About one round in ten finds a window between two SMIs, so the majority of nine rounds decides.
@test "an overcount search with no undisturbed window is inconclusive" {
	boot_qemu --cpu zen3 --smp 1 --seed 3 --hazard smi-storm tests=errata.amd_1292,ibs.registers repeat=9
	expect_verdict INCOMPLETE
	expect_log '^ok [0-9]+ errata.amd_1292 # SKIP inconclusive: '
}

@test "PMIs that Zen 1 loses while firmware runs a counter fail no test, but a dead PMI does" {
	boot_qemu --cpu zen1 --seed 94 --smp 1 --hazard firmware-counter tests=overflow.reload,overflow.demux repeat=10
	expect_verdict PASS
	boot_qemu --cpu zen1 --smp 1 --hazard firmware-counter --fault dead-interrupt tests=overflow.reload
	expect_log '^# failed: test=overflow.reload .*counter=2 .*check=interrupts '
}

# With this seed, SMI handlers add thousands of instructions to windows that use all six counters.
@test "the counts of SMI handlers are not reported as an erratum's excess" {
	local cpu

	for cpu in zen2 zen3; do
		boot_qemu --cpu $cpu --smp 1 --seed 1408 iterations=3e7 tests=count.instructions
		expect_verdict PASS
		expect_log '^# data: test=count.instructions .* erratum=amd_'
		(($(get_log_value '^# data: test=count.instructions' excess) < 500))
	done
}

@test "Zen 5 gives PREC_RET to one retire event, and multiplexes nothing for it" {
	boot_qemu --cpu zen5 --smp 1 event=instructions,branches workload=chain
	expect_verdict PASS
	expect_log 'event=instructions .*running=1.000 counters=0x4 select=0x800004300c0 workaround=amd_prec_ret'
	expect_log 'event=branches .*running=1.000 .*subject_to=amd_prec_ret'
}

# This seed draws one overcount in 500,000 events, which affects more than half of these windows.
@test "an erratum within its rate may affect most long windows" {
	boot_qemu --cpu zen3 --seed 16 --smp 1 stimulus=16 tests=count.independent repeat=8
	expect_verdict PASS
}
