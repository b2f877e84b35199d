# shellcheck shell=bash disable=SC2154,SC2016 # experiments.sh sets the expected values; awk expands the fields
# These experiments check the addresses of samples from counter overflows, IBS and PEBS.

PERIOD=20011
IBS_PERIOD=20000 # a multiple of 16

# The workload executes 3/4 of its instructions in run_long_loop and 1/4 in run_short_loop.
check_split() {
	print_samples ip,sym >symbols
	expect_range 'fraction of run_long_loop' \
		"$(compute_fraction '$2 == "run_long_loop"' '$2 ~ /^(run_long_loop|run_short_loop)$/' <symbols)" 0.72 0.78
	expect_range "fraction of the two loops among user-mode samples" \
		"$(compute_fraction '$2 ~ /^(run_long_loop|run_short_loop)$/' '$1 !~ /^ffff/' <symbols)" 0.98 1
}

run_record() {
	record_samples --event="$pmu/instructions,period=100003/u" -- split "$LOOP_ITERATIONS"
}

check_record() {
	check_split
	expect_range 'samples / (instructions / period)' \
		"$(compute_ratio "$(count_lines <symbols)" $((4 * LOOP_INSTRUCTIONS / 100003)))" 0.7 1.01
}

# On AMD, Linux forwards this event to IBS, which cannot exclude the kernel.
run_precise_cycles() {
	record_samples --event="$pmu/cpu-cycles,period=$IBS_PERIOD/pp" -- split "$LOOP_ITERATIONS"
}

check_precise_cycles() {
	check_split
	perf report --input=perf.data --dump-raw-trace 2>>errors | grep 'PERF_RECORD_SAMPLE(' >headers
	expect_range 'fraction of user samples marked exact' \
		"$(compute_fraction '/IP, 0x4002/' '/IP, 0x(400)?2\)/' <headers)" 0.99 1
}

run_ibs_op() {
	record_samples --data --event="ibs_op/cnt_ctl=1,period=$IBS_PERIOD/" -- load $((2 * LOOP_ITERATIONS))
}

check_ibs_op() {
	local load load_source

	load=$(get_symbol_address run_load_loop)
	load_source=$(get_symbol_address load_source)
	# The columns are the data address, its symbol, the instruction address and its symbol.
	print_samples addr,ip,sym | awk '$NF == "run_load_loop" { print $1, $(NF - 1) }' >loop
	expect_range 'samples / (instructions / period)' \
		"$(compute_ratio "$(count_lines <loop)" $((2 * LOOP_INSTRUCTIONS / IBS_PERIOD)))" 0.8 1.05
	expect_range "fraction at the load, which is one instruction in ten" \
		"$(compute_fraction "\$2 == \"$load\"" <loop)" 0.05 0.16
	expect_range "fraction of the load's samples with its data address" \
		"$(compute_fraction "\$1 == \"$load_source\"" "\$2 == \"$load\"" <loop)" 1
	expect_range 'fraction of other samples with no data address' \
		"$(compute_fraction '$1 == "0"' "\$2 != \"$load\"" <loop)" 1
}

run_ibs_branches() {
	record_samples --raw-samples --event="ibs_op/cnt_ctl=1,period=2000/" -- switch "$SWITCH_ITERATIONS"
}

# perf decodes the raw registers itself.
check_ibs_branches() {
	perf report --input=perf.data --dump-raw-trace 2>>errors |
		awk -v jump="$(get_table_jump_address)" \
		'/^IbsOpRip:/ { is_table_jump = $2 ~ "^0*" jump "$" } /^ibs_op_data:.*RipInvalid 0/ && is_table_jump' >jumps
	expect_range 'samples of the table jump' "$(count_lines <jumps)" 40 400
	expect_range 'fraction of them marked as taken branches' \
		"$(compute_fraction '/BrnRet 1/ && /OpBrnTaken 1/' <jumps)" 1
	expect_range 'fraction of them marked as mispredicted' "$(compute_fraction '/OpBrnMisp 1/' <jumps)" 0.8 1
}

get_table_jump_address() {
	objdump --disassemble=run_rand_switch "$root/target" | awk '/jmp +\*/ { print substr($1, 1, length($1) - 1) }'
}

run_ibs_fetch() {
	record_samples --raw-samples --event="ibs_fetch/period=4000/" -- split "$LOOP_ITERATIONS"
}

# Linux reports the interrupted address, so the fetch address is read from the raw registers.
check_ibs_fetch() {
	check_split
	perf report --input=perf.data --dump-raw-trace 2>>errors |
		awk -v long_loop="$(get_symbol_address run_long_loop)" -v \
		short_loop="$(get_symbol_address run_short_loop)" '/^IbsFetchLinAd:/ {
			sub(/^0+/, "", $2)
			print (length($2) != length(long_loop) || $2 "" < long_loop "" ? "other" : $2 "" < short_loop "" ? "long" : "later")
		}' >fetches
	expect_range 'fraction of run_long_loop by fetch address' \
		"$(compute_fraction '$1 == "long"' '$1 != "other"' <fetches)" 0.70 0.78
}

run_pebs_loads() {
	record_samples --data --intr-regs=ax,di --event="$pmu/config=$loads,period=2003/upp" -- load "$LOOP_ITERATIONS"
}

check_pebs_loads() {
	print_samples addr,ip,iregs >records
	expect_range 'samples / (loads / period)' \
		"$(compute_ratio "$(count_lines <records)" $((LOOP_ITERATIONS / 2003)))" 0.97 1.02
	expect_range 'fraction at the load' \
		"$(compute_fraction "\$2 == \"$(get_symbol_address run_load_loop)\"" <records)" 0.98 1
	grep " $(get_symbol_address run_load_loop) " records >loop
	expect_range 'fraction with its data address' \
		"$(compute_fraction "\$1 == \"$(get_symbol_address load_source)\"" <loop)" 1
	expect_range 'fraction with the loaded value in RAX' "$(compute_fraction '/AX:0x1 /' <loop)" 1
	# RDI counts the iterations down, and the event that triggers a record may be the one after the period.
	sed -n 's/.*DI:\(0x[0-9a-f]*\).*/\1/p' loop | xargs -r printf '%d\n' |
		awk 'NR > 1 { print last - $1 } { last = $1 }' >gaps
	expect_range 'fraction that lie one period after the last' \
		"$(compute_fraction '$1 >= 2003 && $1 <= 2005' <gaps)" 0.95 1
}

run_pebs_branches() {
	record_samples --event="$pmu/config=$taken,period=$PERIOD/upp" -- ring $((LOOP_ITERATIONS / 4))
}

check_pebs_branches() {
	print_samples ip,sym,symoff >symbols
	expect_range 'samples / (branches / period)' \
		"$(compute_ratio "$(count_lines <symbols)" $((LOOP_INSTRUCTIONS / PERIOD)))" 0.97 1.02
	expect_range 'fraction at a jump of the ring' \
		"$(compute_fraction '$2 ~ /^jump_39\+0x3$/ || $2 ~ /^jump_([0-2]?.|3[0-8])\+0x0$/' <symbols)" 0.99 1
}
