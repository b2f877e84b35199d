# shellcheck shell=bash disable=SC2154,SC2016 # experiments.sh sets the expected values; awk expands the fields
# These experiments check branch records: Intel's legacy and architectural LBR, and AMD's LBRv2 and BRS.

JUMP_COUNT=40

# Every record must be a jump in the ring, and its source must be the target of the next older record.
check_ring() {
	print_samples brstacksym | awk -v jump_count=$JUMP_COUNT '$NF ~ /^jump_/ && $1 ~ /^jump_/ {
		error_count = 0
		for (i = 1; i <= NF; i++) {
			split($i, field, /[_+\/]/)
			from = field[2]; to = field[5]
			error_count += field[4] != "jump" || field[6] != "0x0" || to != (from + 1) % jump_count ||
				(i > 1 && to != newer)
			newer = from
		}
		print NF, error_count
	}' >stacks
	expect_range 'samples in the ring / (branches / period)' \
		"$(compute_ratio "$(count_lines <stacks)" $((LOOP_INSTRUCTIONS / PERIOD)))" 0.4 1.02
	expect_range 'fraction whose records are consecutive jumps' "$(compute_fraction '$2 == 0' <stacks)" 1
	expect_range 'records in the deepest stack' "$(sort -n stacks | awk 'END { print $1 }')" "$records"
}

run_lbr() {
	record_samples --branch-filter=any,u --event="$pmu/config=$taken,period=$PERIOD/u" -- ring \
		$((LOOP_ITERATIONS / 4))
}

# Linux drops the false records of AMD's erratum 1452, which leaves some stacks short.
check_lbr() {
	check_ring
	expect_range 'fraction that are full' "$(compute_fraction "\$1 == $records" <stacks)" 0.8 1
}

run_brs() {
	record_samples --branch-any --event="cpu/branch-brs,period=$PERIOD/u" -- ring $((LOOP_ITERATIONS / 4))
}

check_brs() {
	check_ring
}

run_lbr_misses() {
	record_samples --branch-filter=any,u --event="$pmu/config=$taken,period=4001/u" -- switch "$SWITCH_ITERATIONS"
}

# On AMD, Linux also reports error_count-path records, which have no mispredict flag.
check_lbr_misses() {
	local jump

	jump=0x$(get_table_jump_address)
	print_samples brstack | tr -s ' ' '\n' | tr / ' ' | grep . >branches
	expect_range 'fraction of table jumps marked as mispredicted' \
		"$(compute_fraction '$3 == "M"' "\$1 == \"$jump\"" <branches)" 0.87 0.99
	expect_range 'fraction of other branches marked as mispredicted' \
		"$(compute_fraction '$3 == "M"' "\$1 != \"$jump\"" <branches)" 0 0.05
}

run_lbr_filter() {
	record_samples --branch-filter=any_ret,u --event="$pmu/config=$taken,period=4001/u" -- switch \
		"$SWITCH_ITERATIONS"
}

# Linux drops other branches itself, so the stacks are full only if the hardware filter works.
check_lbr_filter() {
	expect_range 'fraction of stacks full of returns' \
		"$(print_samples brstack | compute_fraction "NF == $records")" 0.8 1
}
