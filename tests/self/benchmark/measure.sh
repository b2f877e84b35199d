# shellcheck shell=bash disable=SC2154 # the caller sets build_directory and temp_directory
# Defines the benchmark's measurement functions. Each prints one value, and fails if the measured command fails.

run_quietly() {
	"$@" >"$temp_directory/output" 2>&1 </dev/null && return
	echo "bench: status $? from ${*:1:8}" >&2
	tail -n 10 "$temp_directory/output" >&2
	return 1
}

expect_status() {
	local status=0

	"${@:2}" || status=$?
	((status == $1))
}

measure_time() {
	local TIMEFORMAT=$1

	{ time run_quietly "${@:2}" 2>&3; } 3>&2 2>"$temp_directory/time"
	awk '{ print $1 + $2 }' "$temp_directory/time"
}

measure_wall_time() {
	measure_time %3R "$@"
}

measure_cpu_time() {
	measure_time '%3U %3S' "$@"
}

get_minimum() {
	local i

	for ((i = 0; i < $1; i++)); do
		"${@:2}"
	done | sort -g | sed -n 1p
}

# read_metric METRIC: prints a value from the profiler's last run. METRIC is seconds, instructions, work
# (instructions outside spin loops) or nmi (the median instruction count of an NMI).
read_metric() {
	case $1 in
	work) awk '$1 == "instructions" { all = $2 } $1 == "waiting" { print all - $2 }' "$temp_directory/profiler" ;;
	*) awk -v key="$1" '$1 == key { print $2 }' "$temp_directory/profiler" | sort -n |
		awk '{ value[NR] = $1 } END { print value[int((NR + 1) / 2)] }' ;;
	esac | grep . || { echo "bench: the profiler recorded no $1" >&2 && return 1; }
}

get_profiler_arguments() {
	local count=on

	[ "$1" != seconds ] || count=off
	echo "$build_directory/profiler.so,out=$temp_directory/profiler,count=$count,program=$2"
}

# measure_pmutest METRIC PROFILE ARGUMENT...: prints METRIC for `pmutest run`, measured from the EFI entry point.
measure_pmutest() {
	run_quietly build/pmutest run --cpu "$2" "${@:3}" -- -plugin "$(get_profiler_arguments "$1" build/pmutest.efi)"
	read_metric "$1"
}

# measure_peer METRIC PROFILE PROGRAM: prints METRIC for a kvm-unit-tests PROGRAM, which must run to completion.
measure_peer() {
	timeout 900 qemu-system-x86_64 -accel tcg -machine pc,i8042=off -cpu max -m 256 -nodefaults -display none \
		-no-reboot -serial "file:$temp_directory/peer.log" -device pc-testdev -device \
		isa-debug-exit,iobase=0xf4,iosize=4 \
		-bios /usr/share/ovmf/OVMF.fd -kernel "$3" -plugin "build/pmu-model.so,cpu=$2" \
		-plugin "$(get_profiler_arguments "$1" "${3//,/,,}")" </dev/null >&2 || true
	grep -aq '^SUMMARY: ' "$temp_directory/peer.log" || { echo "bench: $3 did not finish on $2" >&2 && return 1; }
	read_metric "$1"
}

# run_under_linux EXPERIMENT PROFILER-ARGUMENT [QEMU-ARGUMENT]...
run_under_linux() {
	run_quietly tests/self/crosscheck/start-linux build/crosscheck/vmlinuz "$build_directory/initramfs" zen4 "$1" \
		"$temp_directory/linux" \
		-smp 1 "${@:3}" -plugin "$build_directory/profiler.so,out=$temp_directory/profiler,$2"
}
