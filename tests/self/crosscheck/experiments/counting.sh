# shellcheck shell=bash disable=SC2154 # experiments.sh sets the expected values
# These experiments compare `perf stat` with valgrind, on a switch statement over glibc's rand().

count_events() {
	perf stat --field-separator=' ' --output=counts --event="$1" /target switch "$SWITCH_ITERATIONS"
}

get_count() {
	awk -v name="$1" '$2 == name { print $1 }' "${2:-counts}"
}

run_stat() {
	local events=$pmu/instructions,name=instructions/u

	events+=,$pmu/branch-instructions,name=branches/u,$pmu/branch-misses,name=misses/u
	count_events "$events,$pmu/cpu-cycles,name=cycles/u"
	busybox mv counts common
	events=$pmu/config=$cond,name=conditional/u,$pmu/config=$taken,name=taken/u
	count_events "$events,$pmu/config=$returns,name=returns/u"
}

check_stat() {
	local event

	cat common counts >all
	for event in instructions branches conditional taken returns; do
		expect_range "$event / valgrind's count" \
			"$(compute_ratio "$(get_count $event all)" "$(awk -v name=$event '$1 == name { print $2 }' "$valgrind")")" \
			0.999 1.001
	done
	# The table jump mispredicts 0.95 times per iteration. glibc's rand() adds up to 2 mispredictions in 31
	# calls, when its two pointers wrap.
	expect_range 'mispredictions per iteration' "$(compute_ratio "$(get_count misses all)" "$SWITCH_ITERATIONS")" \
		0.93 1.03
	expect_range 'instructions per cycle' \
		"$(compute_ratio "$(get_count instructions all)" "$(get_count cycles all)")" 0.1 8
}

# perf schedules a group atomically, so this group needs every general counter at the same time.
run_group() {
	local events='' i

	for ((i = 0; i < general; i++)); do
		events+=,$pmu/config=$cond,name=conditional/u
	done
	count_events "{${events#,}}"
}

check_group() {
	local expected

	expected=$(awk '$1 == "conditional" { print $2 }' "$valgrind")
	expect_range "counters within 0.1% of valgrind's conditional branches" \
		"$(get_count conditional | count_lines "\$1 > 0.999 * $expected && \$1 < 1.001 * $expected")" "$general"
}
