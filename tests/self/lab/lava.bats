#!/usr/bin/env bats
# Tests contrib/lava-job.yaml with Python and LAVA's schema library.

load ../e2e/common

JOB=$ROOT/contrib/lava-job.yaml

# Reads a console a byte at a time, as LAVA's monitor may, and prints each test case with its result.
emulate_lava_monitor() {
	/usr/bin/python3 -c '
import re, sys, yaml
job = yaml.safe_load(open(sys.argv[1]))["actions"][-1]["test"]["monitors"][0]
seen = ""
for byte in sys.stdin.buffer.read().decode().split(job["start"], 1)[1]:
    seen += byte
    if re.search(job["end"], seen, re.DOTALL):
        sys.exit()
    if case := re.search(job["pattern"], seen, re.DOTALL):
        print(case["test_case_id"], job["fixupdict"][case["result"]])
        seen = seen[case.end():]
sys.exit("the end was not seen")' "$JOB"
}

@test "the job is valid under LAVA's strict schema" {
	/usr/bin/python3 -c '
import sys, yaml, lava_common.schemas
lava_common.schemas.validate(yaml.safe_load(open(sys.argv[1])), strict=True)' "$JOB"
}

@test "the job's pattern finds the results that pmutest report finds" {
	boot_qemu --cpu zen3 --fault overcount
	expect_verdict FAIL
	run -0 emulate_lava_monitor < <(sed 's/$/\r/' "$LOG")
	[[ $output == *' pass'* && $output == *' fail'* && $output == *' skip'* ]]
	diff - <("$PMUTEST" report --format json "$LOG" | jq -r '
		(.logs[0].tests[] | .name + " " + ({known: "pass", inconclusive: "skip"}[.result] // .result)),
		"run.complete pass"') <<<"$output"
}
