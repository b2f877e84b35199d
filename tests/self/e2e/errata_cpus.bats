#!/usr/bin/env bats
# Tests that a CPU model with a published erratum passes, with KNOWN results that give its own id of the erratum.
# The `erratum-ID` rows of the fault matrix test that the same symptom fails on a CPU model that does not list it.

load common
load cpuid

# boot_and_pass ARGUMENT...: boots one CPU on seed 1, on which the model shows every erratum.
boot_and_pass() {
	boot_qemu --smp 1 --seed 1 "$@"
	expect_verdict PASS
}

# boot_dump_and_pass DUMP ARGUMENT...: DUMP is the text of a CPUID dump.
boot_dump_and_pass() {
	echo "$1" >"$BATS_TEST_TMPDIR/cpuid.txt"
	boot_and_pass --cpuid "$BATS_TEST_TMPDIR/cpuid.txt" "${@:2}"
}

# expect_known ID TEST...: each TEST is KNOWN, and its reason starts with the vendor's ID.
expect_known() {
	local name

	for name in "${@:2}"; do
		expect_log "^ok [0-9]+ $name # KNOWN erratum $1:" || return
	done
}

# expect_known_row ROW TEST...: each TEST is KNOWN, and observed the errata table's ROW.
expect_known_row() {
	local name

	for name in "${@:2}"; do
		expect_log "^ok [0-9]+ $name # KNOWN " || return
		expect_log "^# erratum: .*test=$name .*id=$1 .*status=observed" || return
	done
}

expect_passed() {
	local name

	for name; do
		expect_log "^ok [0-9]+ $name\$" || return
	done
}

# print_intel_dump SIGNATURE LEAF_A_EAX [LEAF_1A_EAX]: prints a CPU with PEBS and three fixed counters.
print_intel_dump() {
	print_leaf 0 0 "$([[ ${3-} ]] && echo 20 || echo d)" 756e6547 6c65746e 49656e69
	print_leaf 1 0 "$1" 0 8004 200000
	print_leaf a 0 "$2" 0 0 603
	[[ -z ${3-} ]] || print_leaf 1a 0 "$3"
}

@test "the E-cores of each generation overcount far branches under their own id" {
	local tests=tests=count.far,errata.intel_adl069

	boot_and_pass --cpu alderlake --smp 2 $tests
	expect_known ADL069 count.far errata.intel_adl069
	boot_and_pass --cpu meteorlake --smp 2 $tests
	expect_known MTL013 count.far errata.intel_adl069
	boot_dump_and_pass "$(print_intel_dump b0671 7300605 20000001)" $tests
	expect_known RPL055 count.far errata.intel_adl069
	boot_dump_and_pass "$(print_arrow_lake_cpu 0 20000002 ff 7 7f)" $tests
	expect_known ARL011 count.far errata.intel_adl069
	boot_dump_and_pass "$(print_intel_dump a06f3 7300805 20000002)" $tests
	expect_known SRF7 count.far errata.intel_adl069
}

@test "Broadwell with 8 counters keeps user-only events off counters 4 to 7" {
	local names=(count.rings overflow.{spurious,reload,demux} mux.rotation pebs.beside_overflow)

	boot_and_pass --cpu broadwell-8 "tests=$(printf '%s,' "${names[@]}")errata.intel_bdm126*"
	expect_passed "${names[@]}" errata.intel_bdm126_workaround
	expect_known BDD116 errata.intel_bdm126
}

@test "Broadwell's eventing IP of a not-taken branch, and its far branches on thread 1, are KNOWN" {
	boot_and_pass --cpu broadwell --smp 2,threads=2 tests=count.far,pebs.demux
	expect_known BDD101 count.far
	expect_known_row intel_bdm50 pebs.demux
}

@test "Skylake's unfrozen counters and wrong eventing IPs are KNOWN" {
	boot_and_pass --cpu skylake-8 tests=intel.freeze,errata.intel_skl090
	expect_known SKL090 intel.freeze errata.intel_skl090
	# SKL120 affects one record in 500, and a quick run writes only about 600.
	boot_and_pass --cpu skylake-8 tests=pebs.demux effort=full
	expect_known_row intel_skl120 pebs.demux
	expect_known_row intel_bdm50 pebs.demux
}

@test "Haswell's PEBS record after a disable is KNOWN" {
	boot_and_pass --cpu haswell tests=pebs.trigger,errata.intel_hsd159
	expect_known HSD159 errata.intel_hsd159
}

@test "Ivy Bridge's event selects, load deficit and stuck status are KNOWN" {
	boot_and_pass --cpu ivybridge-8 'tests=platform.controls,count.loads,overflow.*,errata.intel_bv80*'
	expect_known BV80 platform.controls errata.intel_bv80
	expect_passed errata.intel_bv80_workaround
	expect_known_row intel_ivy_loads count.loads
	expect_known BV38 overflow.in_flight
}

@test "Sandy Bridge's excess of taken branches is KNOWN" {
	boot_dump_and_pass "$(print_intel_dump 206a7 7300403)" tests=count.taken,errata.intel_bj90
	expect_known BJ90 count.taken errata.intel_bj90
}

@test "Kaby Lake's load latency event that stops with SMT is KNOWN" {
	boot_dump_and_pass "$(print_intel_dump 906e9 7300404)" --smp 2,threads=2 tests=pebs.load_latency
	expect_known KBL115 pebs.load_latency
}

@test "Zen 5's excess of retire events is KNOWN, and the exact counts pass" {
	boot_and_pass --cpu zen5 'tests=count.conditional,count.independent,count.rings,errata.amd_prec_ret*'
	expect_known_row amd_prec_ret errata.amd_prec_ret
	expect_passed count.{conditional,independent,rings} errata.amd_prec_ret_workaround
}

@test "families 10h and 14h pass the IBS op tests, and family 10h's late RIPs are KNOWN" {
	local tests=tests=ibs.op_rip,ibs.op_spread,ibs.op_accesses,ibs.op_misses,ibs.cycle_rate

	boot_dump_and_pass "$(print_amd_dump k10 | sed s/0x00100f80/0x00100f23/)" $tests
	expect_known 337 ibs.op_rip
	boot_dump_and_pass "$(print_amd_dump k10 | sed s/0x00100f80/0x00500f20/)" $tests
	expect_log "^ok [0-9]+ ibs.op_spread( # KNOWN erratum 580:.*)?$"
}

@test "the Zhaoxin KX-U5581 is tested with the three counters of 40 bits that it has" {
	boot_dump_and_pass "$(print_zhaoxin_dump | sed s/0x000307b1/0x000107b5/)" 'tests=platform.*'
	expect_log '^# pmu: .* general=3 .*width=40 '
}
