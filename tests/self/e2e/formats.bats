#!/usr/bin/env bats
# Tests the JSON, JUnit and HTML reports. tests/self/lab opens the HTML in a browser.

load common
load logs

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	write_sample_logs 8
	print_sample_log "$INCONCLUSIVE" 's/=hardware/=model/' >model.log
	head -n 14 1.log >truncated.log
	print_sample_log 's|"rack 4"|"<script>\\"\&]]> \\\\ \\xc3\\xa9 \\x1b[2J \\xff %s"|; s|BIOS 1.0|</td><img src=x>|' >hostile.log
}

setup() {
	cd "$BATS_FILE_TMPDIR" || return
}

LABEL='<script>"&]]> \ é \x1b[2J \xff %s'

print_report() {
	"$PMUTEST" report --format "$@" || true
}

evaluate_xpath() {
	xmllint --xpath "$1" - <<<"$output"
}

@test "every format exits with the status of the most severe verdict" {
	for name in text json junit html; do
		run -0 "$PMUTEST" report --format $name 1.log 3.log
		run -3 "$PMUTEST" report --format $name 1.log truncated.log
		run -1 "$PMUTEST" report --format $name truncated.log 7.log 1.log
	done
}

@test "JSON contains results, numbers and records" {
	print_report json 7.log truncated.log | jq -e '
		.verdict == "FAIL" and (.logs | map(.verdict)) == ["FAIL", "INCOMPLETE"] and
		(.logs[0] | .label == "node 7" and .counts.fail == 1 and .cpus == {tested: 12, present: 12} and
			.cpu[0].microcode == "0x2006b06" and .pmu[0].general == 8 and
			(.tests[0] | .result == "fail" and (.rerun | startswith("tests=count.instructions")) and
				(.records[] | select(.kind == "failed").fields | .observed == 2000002 and .cpus == "3")) and
			.tests[2].records[0].fields.misses_per_iteration == 0.953) and
		(.logs[1] | .tests[-1].result == "unfinished" and (.problems | length) == 1 and .cpus == null)'
}

@test "JUnit's totals agree with its cases, and an incomplete run has an error" {
	run print_report junit 1.log 7.log truncated.log model.log
	[[ $(evaluate_xpath 'count(//testcase) = /testsuites/@tests and count(//error) = /testsuites/@errors') == true ]]
	[[ $(evaluate_xpath 'count(//testsuite[@skipped != count(.//skipped) or @failures != count(.//failure)])') == 0 ]]
	[[ $(evaluate_xpath 'string(//failure/@message)') == *'expected=2000000 observed=2000002' ]]
	[[ $(evaluate_xpath 'count(//testcase[@name="run.complete"]/error)') == 2 ]]
	[[ $(evaluate_xpath 'string(//testsuite[4]/@name)') == *'not silicon'* ]]
}

@test "JUnit is valid against Jenkins' schema" {
	require_shared_file schemas/junit-10.xsd
	print_report junit ./*.log /dev/null | xmllint --noout --schema "$SHARED/schemas/junit-10.xsd" -
}

@test "labels and firmware strings are escaped in every format" {
	[[ $(print_report text hostile.log) == "$LABEL"* ]]
	[[ $(print_report json hostile.log | jq -r '.logs[0].label') == "$LABEL" ]]
	run print_report junit hostile.log
	[[ $(evaluate_xpath 'string(//testsuite/@name)') == "$LABEL" ]]
	run print_report html hostile.log
	expect_output '&lt;script&gt;&quot;&amp;]]&gt;'
	[[ $output != *'<img'* ]]
}

@test "file names are escaped" {
	cp 1.log "$BATS_TEST_TMPDIR/"$'a\n"\xff.log'
	[[ $(print_report json "$BATS_TEST_TMPDIR"/a*.log | jq -r '.logs[0].file') == *'/a\x0a"\xff.log' ]]
}

@test "HTML groups by microcode, and lists outliers first" {
	run print_report html [1-8].log
	[[ $(grep -oP '^<tr><th>.*?>node \K\d' <<<"$output" | xargs) == '7 3 5 1 4 6 8 2' ]]
	[[ $(grep -c '<section' <<<"$output") == 2 ]]
	expect_output 'errata.sample: known (6 others: pass)'
	expect_output 'misses_per_iteration: 0.500 (median 0.95'
	[[ $(grep -o 'class="[a-z]* outlier" title' <<<"$output" | wc -l) == 3 ]]
}

@test "the HTML summary names every machine whose log is empty or truncated" {
	local index summary

	for index in {1..12}; do : >"$BATS_TEST_TMPDIR/empty$index.log"; done
	head -n 8 4.log >"$BATS_TEST_TMPDIR/truncated.log"
	summary=$(print_report html 1.log 2.log "$BATS_TEST_TMPDIR"/*.log | sed '/<section/,$d')
	[[ $(grep -c 'empty[0-9]*.log</a> no pmutest log' <<<"$summary") == 12 ]]
	grep 'node 4</a>.*the log is truncated' <<<"$summary"
}

@test "every format shows untested features, under PASS and under INCOMPLETE" {
	local log=$BATS_TEST_TMPDIR/untested.log line='untested: feature=pebs cpus=0-11 cause=firmware reason="PEBS is <unavailable>"'

	print_sample_log "$UNTESTED" >"$log"
	run -0 "$PMUTEST" report "$log"
	expect_output "$line"
	[[ $(print_report text "$log" 1.log) == *'counters; untested: pebs'* ]]
	print_report json "$log" | jq -e '.logs[0].untested == [{feature: "pebs", cpus: "0-11", cause: "firmware", reason: "PEBS is <unavailable>"}]'
	[[ $(print_report html "$log") == *'untested: feature=pebs'*'&lt;unavailable&gt;'* ]]
	run print_report junit "$log"
	[[ $(evaluate_xpath 'string(//testcase[@name="run.complete"]/system-out)') == "$line" ]]

	print_sample_log "$UNTESTED" 's/^ok 7/not &/' | sed 's/result=PASS/result=INCOMPLETE/; s/ crc32/ reason="PEBS is untested"&/' >"$log"
	print_report json "$log" | jq -e '.logs[0] | .verdict == "INCOMPLETE" and .problems == [] and .reason == "PEBS is untested"'
}

@test "HTML marks only the logs that are not from silicon" {
	[[ $(print_report html model.log) == *'Not silicon'*'PMU model, not silicon'* ]]
	[[ $(print_report html 1.log) != *'silicon'* ]]
}
