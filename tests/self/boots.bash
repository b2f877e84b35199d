# shellcheck shell=bash
# The matrix and the sweep share these functions, which must run in the root of the source tree.

# shellcheck source=tap.bash
source "${BASH_SOURCE[0]%/*}/tap.bash"

# print_rows TABLE...: prints the tables without comments and empty lines.
print_rows() {
	grep -hvE '^\s*(#|$)' "$@"
}

# run_boot LOG ARGUMENT...: writes LOG, and prints the verdict, or else the error of `pmutest run` or the model.
run_boot() {
	rm -f "$1"
	build/pmutest run --log "$1" --timeout "${BOOT_TIMEOUT:-300}" "${@:2}" >"$1.out" 2>&1
	grep -m 1 'model: misuse:' "$1.out" || tail -n 1 "$1.out" | sed -E 's/^([A-Z-]+): .*/\1/'
}

# print_boot_result DESCRIPTION LOG ERRORS: like print_result, and adds the failures in LOG to ERRORS.
print_boot_result() {
	print_result "$1" "${3:+$(
		echo "$3"
		grep -ahE '^# (failed|verdict):|SKIP inconclusive' "$2" | head -n 5 | cut -c -400
		echo "log: $2"
	)}"
}
