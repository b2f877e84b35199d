#!/usr/bin/env bats
# Boots once for each workload, which is too slow for `make test`.

load ../e2e/common

# The bounds allow 0.01 extra events per iteration, because SpecLockMap overcounts locked instructions.
@test "every listed workload runs as an experiment, with the counts that the list gives" {
	local name instructions branches

	while IFS=$'\t' read -r name instructions branches _; do
		boot_qemu --cpu zen4 --smp 1 "workload=$name" iterations=2000 \
			"expect=instructions:$instructions..$instructions.01,branches:$branches..$branches.01" </dev/null
		expect_verdict PASS
	done < <("$PMUTEST" list workloads)
}
