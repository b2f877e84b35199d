#!/usr/bin/env bats
# Tests the results of the Intel suites on the model's profiles and on CPUID dumps.

load common

# sum_demux_metric KEY: prints the sum of KEY over the data lines of pebs.demux.
sum_demux_metric() {
	grep -a '^# data: test=pebs.demux ' "$LOG" | grep -aoP " $1=\\K[0-9]+" | awk '{ sum += $1 } END { print sum }'
}

@test "Haswell's records are ambiguous, none is miscredited, and its errata are known" {
	boot_qemu --cpu haswell --smp 2,threads=2 'tests=pebs.demux,errata.intel_*'
	expect_verdict PASS
	(($(sum_demux_metric ambiguous) > 0))
	[[ $(sum_demux_metric miscredited) == 0 ]]
	[[ $(get_log_value 'pebs.demux .*case=apart' ambiguous) == 0 ]]
	for erratum in hsd11 hsd29 hsd143; do
		expect_log "^ok [0-9]+ errata.intel_$erratum # KNOWN"
		expect_log "^ok [0-9]+ errata.intel_${erratum}_workaround$"
	done
}

@test "Skylake's records identify their counters, and its TSX erratum is known" {
	boot_qemu --cpu skylake 'tests=pebs.demux,errata.intel_*'
	expect_verdict PASS
	(($(sum_demux_metric unique) > 0))
	[[ $(sum_demux_metric ambiguous) == 0 && $(sum_demux_metric miscredited) == 0 ]]
	expect_log '^ok [0-9]+ errata.intel_tsx_pmc3 # KNOWN'
	expect_log '^ok [0-9]+ errata.intel_tsx_pmc3_workaround$'
	expect_log '^# erratum: .* id=intel_hsd11 .*status=not-observed listed=no'
}

# boot_nehalem ARGUMENT...: boots the model with the CPUID leaves of a Core i7-920.
boot_nehalem() {
	cat >"$BATS_TEST_TMPDIR/nehalem.txt" <<-EOF
		CPU 0:
		   0x00000000 0x00: eax=0x0000000b ebx=0x756e6547 ecx=0x6c65746e edx=0x49656e69
		   0x00000001 0x00: eax=0x000106a5 ebx=0x00000000 ecx=0x00008004 edx=0x00200000
		   0x0000000a 0x00: eax=0x07300403 ebx=0x00000044 ecx=0x00000000 edx=0x00000603
	EOF
	boot_qemu --cpuid "$BATS_TEST_TMPDIR/nehalem.txt" --smp 1 "$@"
}

@test "Nehalem passes in spite of AAK100, also with a general counter that firmware owns" {
	boot_nehalem 'tests=count.instructions,count.branches,intel.*,pebs.*,lbr.*'
	expect_verdict PASS
	boot_nehalem --seed 2 --hazard firmware-counter tests=count.instructions,count.branches
	expect_verdict PASS
	expect_log "^# verdict: .* counters=4/7 "
}

@test "with PEBS format 1, records that all point past the loop fail" {
	boot_nehalem --fault pebs-rip-falls-through tests=pebs.registers,pebs.eventing_ip
	expect_log "^not ok [0-9]+ pebs.registers"
	expect_log "^not ok [0-9]+ pebs.eventing_ip"
}

@test "a PMI does not freeze the counters when firmware runs a counter and has set the freeze bits" {
	boot_qemu --cpu haswell --smp 1 --hazard firmware-freeze --hazard firmware-counter 'tests=overflow.*'
	expect_verdict PASS
}

@test "sampling continues when a counter overflows at the end of the handler" {
	boot_qemu --cpu skylake --smp 1 --seed 3 event=cycles period=200 workload=mixed iterations=20000
	(($(get_log_value via=overflow samples) > 1000))
}

@test "an unknown future model runs the architectural tests, and untested PEBS makes the run INCOMPLETE" {
	cat >"$BATS_TEST_TMPDIR/future.txt" <<-EOF
		CPU 0:
		   0x00000000 0x00: eax=0x00000020 ebx=0x756e6547 ecx=0x6c65746e edx=0x49656e69
		   0x00000001 0x00: eax=0x00500f70 ebx=0x00000000 ecx=0x00008004 edx=0x00200000
		   0x0000000a 0x00: eax=0x08300806 ebx=0x00000000 ecx=0x0000000f edx=0x00008604
	EOF
	boot_qemu --cpuid "$BATS_TEST_TMPDIR/future.txt" --smp 1
	expect_verdict INCOMPLETE
	expect_log '^# untested: feature=pebs cpus=0 cause=pmutest reason="architectural PEBS '
	expect_log '^# untested: feature=events cpus=0 cause=pmutest '
	expect_log '^# verdict: .* fail=0 .* inconclusive=0 .* reason="pebs is advertised but untested '
	expect_log '^# cpu: .* family=0x14 model=0x7 '
	expect_log '^ok [0-9]+ count.instructions$'
	expect_log '^ok [0-9]+ overflow.delivery$'
	expect_log '^ok [0-9]+ count.conditional # SKIP'
	expect_log '^ok [0-9]+ pebs.demux # SKIP .*architectural PEBS'
	expect_log '^# verdict: .* counters=12/12 '
}

@test "AnyThread is tested on a P-core, and not on an Atom that is given two threads" {
	boot_qemu --cpu skylake --smp 2,threads=2 tests=intel.any_thread
	expect_log '^ok 1 intel.any_thread$'
	boot_qemu --cpu goldmont --smp 2,threads=2 tests=intel.any_thread,platform.alive
	expect_log '^ok 2 intel.any_thread # SKIP needs AnyThread on a P-core'
}
