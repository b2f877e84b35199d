# shellcheck shell=bash disable=SC2034,SC2154 # bats sets status and output; the tests use the names set here
# Defines the functions that the end-to-end tests share. Each test file starts with `load common`.

bats_require_minimum_version 1.5.0

ROOT=$(realpath "${BASH_SOURCE[0]%/*}/../../..")
BUILD=$ROOT/build
PMUTEST=$BUILD/pmutest
SHARED=${SHARED:-$ROOT/../shared}

# boot_qemu ARGUMENT...
# Runs `pmutest run`, and fails if the model reports misuse. Sets $status, $output (the report), $stderr and $LOG.
boot_qemu() {
	LOG=${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/run.log
	rm -f "$LOG" # a boot that prints no log would keep the previous one
	run --separate-stderr "$PMUTEST" run --log "$LOG" --timeout "${BOOT_TIMEOUT:-180}" "$@"
	! grep 'model: misuse:' <<<"$stderr"
}

# expect_verdict PASS|FAIL|REFUSED|INCOMPLETE|NO-PMU
# Checks the last line of a text report, and the corresponding exit status.
expect_verdict() {
	local -A statuses=([PASS]=0 [FAIL]=1 [REFUSED]=2 [INCOMPLETE]=3 [NO-PMU]=3)

	[[ ${output##*$'\n'} == "$1: "* && $status == "${statuses[$1]}" ]] && return
	printf 'expected %s, got status %s:\n%s\n%s\n' "$1" "$status" "$output" "${stderr-}"
	return 1
}

# expect_log REGEX, refute_log REGEX: some line of $LOG matches the extended regular expression, or none does.
expect_log() {
	grep -aEq -- "$1" "$LOG" && return
	printf 'no line matches %s in:\n%s\n' "$1" "$(cat "$LOG")"
	return 1
}

refute_log() {
	[[ -s $LOG ]] && ! grep -aE -- "$1" "$LOG"
}

# expect_output TEXT: fails unless $output contains TEXT.
expect_output() {
	[[ $output == *"$1"* ]] && return
	printf 'expected "%s" in:\n%s\n' "$1" "$output"
	return 1
}

# get_log_value REGEX KEY: prints the key's unquoted value in the first line of $LOG that matches.
get_log_value() {
	grep -aE -- "$1" "$LOG" | grep -aoP -m 1 " $2=\\K[^ ]+"
}

# expect_refusal TEXT ARGUMENT...: fails unless pmutest exits with status 2 and prints one line that contains TEXT.
expect_refusal() {
	run "$PMUTEST" "${@:2}"
	expect_output "$1"
	[[ $status == 2 && ${#lines[@]} == 1 ]]
}

# require_shared_file PATH: skips the test unless PATH, a file that cannot be redistributed, exists in ../shared.
require_shared_file() {
	[[ -e $SHARED/$1 ]] || skip "needs ../shared/$1"
}
