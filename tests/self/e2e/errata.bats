#!/usr/bin/env bats
# These tests cover the errata table: `pmutest list errata`, KNOWN exact counts, and experiments.

load common

@test "list errata selects the errata of one CPU, under its own ids" {
	run -0 "$PMUTEST" list errata --cpu meteorlake
	[[ $(awk -F '\t' '$1 == "intel_adl069" { print $6, $7 }' <<<"$output") == 'MTL013 errata.intel_adl069' ]]
	[[ $output != *amd_* && $output != *intel_hsd29* ]]
	run -0 "$PMUTEST" list errata --cpu zen5
	[[ $output == *amd_prec_ret* && $output != *amd_1292* ]]
}

@test "list errata names the cause of a usage error" {
	run ! "$PMUTEST" list errata --cpu zen99
	[[ $output == *"no CPU profile 'zen99'"* ]]
	run ! "$PMUTEST" list errata --cpuid "$BATS_TEST_TMPDIR/missing.txt"
	[[ $output == *missing.txt* ]]
	run ! "$PMUTEST" list tests --cpu zen3
	[[ $output == *"only to 'list errata'"* ]]
}

@test "a steady overcount of far branches is KNOWN on E-cores, under the CPU's own id" {
	boot_qemu --cpu meteorlake --smp 2 tests=count.far
	expect_verdict PASS
	expect_log '^ok [0-9]+ count.far # KNOWN erratum MTL013: '
	expect_log '^# erratum: test=count.far id=intel_adl069 cpus=1 status=observed listed=yes .* vendor_id=MTL013'
}

@test "an experiment keeps a user-only event off Broadwell's upper counters" {
	boot_qemu --cpu broadwell-8 --smp 1 event=branches:u
	expect_verdict PASS
	expect_log '^# data: .* workaround=intel_bdm126'
}
