# shellcheck shell=bash
# These functions support scripts that print a TAP plan and then run their cases in worker processes.

# reexec_under_prove ARGUMENT...: if no harness reads this script's TAP, restarts the script under tests/self/run.
reexec_under_prove() {
	[[ ${HARNESS_ACTIVE-} ]] || exec "${BASH_SOURCE[0]%/*}/run" --jobs 1 --verbose "$0" :: "$@"
}

# run_workers COMMAND...: runs COMMAND with each line of standard input as its last argument, JOBS at a time.
run_workers() {
	xargs --no-run-if-empty --delimiter '\n' --max-args 1 --max-procs "${JOBS:-1}" "$@"
}

# print_result DESCRIPTION ERRORS: prints one TAP result, which is `not ok` unless ERRORS is empty.
print_result() {
	if [[ -z $2 ]]; then
		echo "ok - $1"
	else
		printf 'not ok - %s\n# %s\n' "$1" "${2//$'\n'/$'\n# '}"
	fi
}
