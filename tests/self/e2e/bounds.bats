#!/usr/bin/env bats
# Tests the verdict and the log for a missed estimate. matrix/bounds.tsv covers a miss by one of two CPUs.

load common

@test "an estimate that all CPUs miss is inconclusive and logged once, also in a soak under require=" {
	boot_qemu --cpu zen4 --smp 2 --fault cycles-skewed-slightly tests=count.cycles require=count.cycles repeat=2
	expect_verdict INCOMPLETE
	expect_log '^# estimate: test=count.cycles cpus=0(-1)? counter=1 .*check=agreement .* bound=cycle_agreement bound_kind=estimated'
	expect_log '^ok 1 count.cycles # SKIP inconclusive: missed the estimated bound cycle_agreement: expected '
	refute_log '^# failed:'
	(($(grep -ac '^# estimate:' "$LOG") <= 2))
}

@test "every bound has a kind and a basis, and every gross limit is above 100% and belongs to a check" {
	local name kind gross basis count=0

	while IFS=$'\t' read -r name kind gross basis; do
		echo "bound: $name"
		[[ $kind =~ ^(documented|derived|estimated)$ && $basis ]]
		if [[ $gross != - ]]; then
			((${gross%\%} > 100))
			grep -rqw "&${name}_bound" "$BATS_TEST_DIRNAME"/../../{suites,../kernel}
		fi
		((++count))
	done < <("$BUILD/pmutest" list bounds)
	((count > 0))
}
