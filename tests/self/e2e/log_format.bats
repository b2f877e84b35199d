#!/usr/bin/env bats
# Checks that the log's reader agrees with kernel/lib/log_format.c and preserves the values that it reads.

load common
load logs

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

@test "every minimum and maximum that the kernel records is declared as an extreme" {
	local root=$BATS_TEST_DIRNAME/../../.. keys

	# `events` is the configured size of an exact test, so it is compared as a count.
	mapfile -t keys < <(grep -rhoP 'record_(min|max)\([^,]+, "\K(?!events")\w+' "$root"/{kernel,tests/suites} | sort -u)
	((${#keys[@]} > 0))
	print_sample_log "s/miscredited=0/& ${keys[*]/%/=1} most_recent=1/" >old.log
	print_sample_log "s/miscredited=0/& ${keys[*]/%/=9000} most_recent=9000/" >new.log
	run -0 "$PMUTEST" compare old.log new.log
	expect_output 'most_recent: 1 -> 9000'
	expect_output '0 worse, 1 changed'
}

@test "JSON prints numbers with the log's digits, and strings that resemble them as strings" {
	print_sample_log 's/miscredited=0/& large=18446744073709551615 rate=0.950 digits="12" escape="\\\\t1"/' >numbers.log
	run -0 "$PMUTEST" report --format json numbers.log
	expect_output '"large":18446744073709551615,"rate":0.950,"digits":"12","escape":"\\t1"'
}
