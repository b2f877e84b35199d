#!/usr/bin/env bats
# On a PMU that counts and samples nothing, only tests that do not depend on counting may pass.

load common

# TEST REASON
EXEMPT_TESTS='
nmi.self             sends its NMIs through the APIC
nmi.latched          sends its NMIs through the APIC
nmi.cross            sends its NMIs through the APIC
nmi.registers        sends its NMIs through the APIC
nmi.idle             measures the NMIs of the platform, with the PMU off
platform.registers   checks only that MSR accesses raise no #GP
platform.ownership   reports the register state that firmware left
platform.width       checks the storage of stopped counters
platform.controls    checks the storage of event selectors
platform.aliases     compares two addresses of a stopped counter
platform.rdpmc       compares RDPMC with the value written to a stopped counter
ibs.registers        checks the storage of the IBS registers
intel.reserved_bits  checks that invalid writes raise #GP
intel.in_use         checks a register that is derived from the event selectors
lbr.registers        checks the storage of the LBR entries
errata.intel_bv80    checks the storage of event selectors
overflow.amd_status_set  checks that a write to the status register has no side effect
run.complete         marks the end of the log
'

# expect_only_exempt_passes ARGUMENT...: boots with each fault. A KNOWN result counts as a pass.
expect_only_exempt_passes() {
	local fault unexpected_passes

	for fault in dead-pmu dead-pmu-reads-zero; do
		boot_qemu --fault "$fault" "$@"
		expect_verdict FAIL
		expect_log '^ok [0-9]+ run\.complete'
		unexpected_passes=$(awk 'NR == FNR { exempt[$1]; next }
			$1 == "ok" && $5 != "SKIP" && !($3 in exempt) { print $3 }' \
			<(echo "$EXEMPT_TESTS") <(tr -d '\r' <"$LOG"))
		echo "passed with $fault: ${unexpected_passes:-none}"
		[[ -z $unexpected_passes ]]
	done
}

@test "Zen 3, with IBS and BRS, passes no counting test on a dead PMU" {
	expect_only_exempt_passes --cpu zen3 --smp 1 intrusive=yes
}

@test "Zen 4, with PerfMonV2 and LBRv2, passes no counting test on a dead PMU" {
	expect_only_exempt_passes --cpu zen4 --smp 1 'tests=errata.*,lbr.*,overflow.*,count.*'
}

@test "Zen 1's errata do not mask a dead PMU" {
	expect_only_exempt_passes --cpu zen1 --smp 1 'tests=errata.*,overflow.*'
}

@test "Haswell, with SMT, passes no counting test on a dead PMU" {
	expect_only_exempt_passes --cpu haswell --smp 2,threads=2
}

@test "Skylake's errata do not mask a dead PMU" {
	expect_only_exempt_passes --cpu skylake --smp 1 'tests=errata.*'
}

@test "Lunar Lake, with both core types, passes no counting test on a dead PMU" {
	expect_only_exempt_passes --cpu lunarlake --smp 2
}
