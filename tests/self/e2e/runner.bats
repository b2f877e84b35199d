#!/usr/bin/env bats
# Tests the project's test runners. A test that did not run must not count as passed.

load common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	unset CI HARNESS_ACTIVE PROFILES CONDITIONS LOGS
	export JOBS=1
}

# write_script PATH COMMANDS
write_script() {
	rm -f "$1"
	printf '#!/bin/bash\n%s\n' "$2" >"$1"
	chmod +x "$1"
}

# expect_totals STATUS LAST_LINE
expect_totals() {
	[[ $status == "$1" && ${lines[-1]} == "$2" ]] && return
	printf 'expected status %s and "%s", got status %s:\n%s\n' "$1" "$2" "$status" "$output"
	return 1
}

# copy_runners WORKER COMMANDS: copies the runners to "a tree", and replaces the script tests/WORKER with COMMANDS.
copy_runners() {
	mkdir -p 'a tree'/{build,tests}
	cd 'a tree' || return
	cp -r "$ROOT"/tests/self tests
	ln -sf "$PMUTEST" build/pmutest
	write_script "tests/$1" "$2"
}

@test "the totals cover all tests, serial or parallel" {
	write_script 'first test' 'printf "1..2\nok\nok\n"'
	write_script second 'printf "1..2\nok\nnot ok - broken\n# the cause\n"'
	run "$ROOT/tests/self/run" './first test'
	expect_totals 0 '2 passed, 0 failed'
	for JOBS in 1 2; do
		run "$ROOT/tests/self/run" './first test' ./second
		expect_totals 1 '3 passed, 1 failed'
		expect_output $'not ok - broken\n# the cause'
	done
}

@test "an incomplete plan, a missing plan, an exit status and a signal each fail" {
	local commands expected

	while IFS='|' read -r commands expected; do
		write_script program "$commands"
		run "$ROOT/tests/self/run" ./program
		expect_totals 1 "$expected"
	done <<-'EOF'
		printf '1..3\nok\n'|1 passed, 2 failed
		echo ok|1 passed, 1 failed
		true|0 passed, 1 failed
		echo 1..0|0 passed, 0 failed
		printf '1..1\nok\n'; exit 3|1 passed, 1 failed
		printf '1..1\nok\n'; kill -KILL $$|1 passed, 1 failed
	EOF
}

@test "every skip is named, and fails in CI" {
	printf '%s\n' '@test "runs" { true; }' '@test "needs a file" { skip "no file"; }' >skips.bats
	write_script empty 'echo "1..0 # SKIP"'
	run "$ROOT/tests/self/run" skips.bats ./empty
	expect_totals 0 '1 passed, 0 failed'
	expect_output 'skipped: skips.bats: ok 2 needs a file # skip no file'
	expect_output 'skipped: ./empty: no tests'
	CI=true run "$ROOT/tests/self/run" skips.bats ./empty
	expect_totals 1 '1 passed, 2 failed'
	expect_output 'CI allows no skip: skips.bats: ok 2 needs a file'
}

@test "a worker of the matrix, the sweep, the dumps or the crosscheck fails if it prints no result" {
	local commands

	# shellcheck disable=SC2016 # the worker expands $$
	for commands in 'exit 0' 'kill -KILL $$'; do
		cd "$BATS_TEST_TMPDIR"
		copy_runners self/matrix/boot "$commands"
		write_script tests/self/sweep/boot "$commands"
		write_script tests/self/dumps/boot "$commands"
		write_script tests/self/crosscheck/boot "$commands"
		write_script tests/self/crosscheck/constants/check 'printf "1..1\nok\n"'
		printf '%s\tcount.instructions\n' first-fault second-fault >tests/self/matrix/extra.tsv
		printf '%s zen4 stat\n' quick full >tests/self/crosscheck/plan

		run tests/self/matrix/run extra.tsv
		expect_totals 1 '0 passed, 2 failed'
		PROFILES='zen3 zen4' run tests/self/sweep/run profiles
		expect_totals 1 '1 passed, 2 failed'
		run tests/self/dumps/check . first second
		expect_totals 1 '0 passed, 2 failed'
		run tests/self/crosscheck/run quick
		expect_totals 1 '1 passed, 1 failed'
	done
}

@test "a selection of no dumps, matrix rows or seeds fails" {
	run -1 "$ROOT/tests/self/dumps/check" "$PWD"
	expect_output 'no dumps are listed'
	run -1 "$ROOT/tests/self/matrix/run" no-such-row
	expect_output 'no row matches'
	PROFILES=zen4 CONDITIONS=long-skid run -1 "$ROOT/tests/self/sweep/run" 2 1
	expect_output 'select no boot'
}

@test "the sweep fails if the saved log differs from the serial log" {
	mkdir bin
	write_script bin/mtype "$(command -v mtype) \"\$@\" | grep -v '^# verdict:'"
	PATH=$PWD/bin:$PATH LOGS=$PWD/logs PROFILES=zen4 CONDITIONS=one-cpu \
		run "$ROOT/tests/self/sweep/run" 1 1 tests=nmi.self
	expect_totals 1 '2 passed, 1 failed'
	expect_output '# -# verdict: result=PASS'
}

@test "the kernel compiles in a directory whose name has a space, and does not record that name" {
	mkdir 'a tree'
	cp -r "$ROOT"/{Makefile,mk,boot,kernel,linker,tests,tools} 'a tree'
	MAKEFLAGS='' make -s -C 'a tree' build/kernel/kernel/main.o
	run -1 grep -c 'a tree' 'a tree/build/kernel/kernel/main.o'
}
