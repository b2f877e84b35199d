# shellcheck shell=bash
# Defines the functions that the experiments share. Experiment NAME consists of two functions. run_NAME runs in the
# guest and writes files to the current directory. check_NAME runs on the host, reads those files and calls
# expect_range DESCRIPTION OBSERVED LOW [HIGH]: prints one TAP result. HIGH defaults to LOW.
# shellcheck disable=SC2034,SC2154 # the experiments and their callers share variables

crosscheck=${BASH_SOURCE[0]%/*}

SWITCH_ITERATIONS=200000
LOOP_ITERATIONS=1000000
LOOP_INSTRUCTIONS=$((10 * LOOP_ITERATIONS))

list_pmus() {
	local name pmu
	while read -r name pmu _; do
		[ "$name" != "$1" ] || echo "$pmu"
	done <"$crosscheck/expected-pmus"
}

load_expected_pmu() {
	local name pmu_name
	while read -r name pmu_name version general fixed records ibs cond taken returns loads banner; do
		[ "$name $pmu_name" != "$1 $2" ] || return 0
	done <"$crosscheck/expected-pmus"
	return 1
}

# record_samples PERF-OPTION... -- WORKLOAD ITERATIONS: runs `perf record` on the target program, in the guest.
record_samples() {
	perf record --no-buildid --no-buildid-cache --no-bpf-event --synth=no --mmap-pages=256 \
		--output=perf.data "${@:1:$#-2}" /target "${@: -2}"
}

# print_samples FIELDS: prints FIELDS for each sample of the target program, on the host.
print_samples() {
	perf script --input=perf.data --symfs="$root" --comms=target --fields="$1" 2>>errors
}

get_symbol_address() {
	nm "$root/target" | awk -v name="$1" '$3 == name { sub(/^0+/, "", $1); print $1 }'
}

# compute_fraction CONDITION [FILTER]: prints the fraction of the input lines matching the awk expression FILTER
# that also match CONDITION.
compute_fraction() {
	awk "${2:-1} { all++; if ($1) matching++ } END { if (all) printf \"%.4f\", matching / all }"
}

count_lines() {
	awk "${1:-1} { lines++ } END { print lines + 0 }"
}

compute_ratio() {
	awk -v a="$1" -v b="$2" 'BEGIN { if (a ~ /^[0-9.]+$/ && b > 0) printf "%.5f", a / b }'
}

# expect_range WHAT OBSERVED LOW [HIGH]: one result. Without a high bound the value must equal the low one.
expect_range() {
	local description=$1 observed=$2 low=$3 high=${4:-$3} result=ok

	awk -v x="$observed" -v low="$low" -v high="$high" \
		'BEGIN { exit !(x ~ /^[0-9.]+$/ && x + 0 >= low && x + 0 <= high) }' || result='not ok'
	echo "$result - $test_name: $description: ${observed:-nothing} (expected $low${4:+ to $4})"
}

for file in "$crosscheck"/experiments/*.sh; do
	# shellcheck disable=SC1090
	source "$file"
done
