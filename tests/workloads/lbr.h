/*
 * Declares the code in lbr.asm. Its event counts are not proportional to the iteration count, so it is not
 * registered as a workload.
 */
#pragma once

#include "lib/bits.h"

struct branch_descriptor {
	u64 from, to;
	u64 kind; /* enum lbr_kind */
	u64 exit; /* address of the preceding branch to branch_sequence_exit, or 0 */
};

/*
 * The branch sequence is a loop with at least five near branches of each type. It decrements the iteration
 * count at each exit branch, takes the exit at which the count reaches 0, and returns from
 * branch_sequence_exit.
 */
extern const u8 branch_sequence_start[], branch_sequence_exit[], branch_sequence_end[];
extern const struct branch_descriptor branch_sequence_table[], branch_sequence_table_end[];

/*
 * nested_calls performs the struct msr_write passed as its data while the calls in nested_calls_table, listed
 * outermost first, have not returned.
 */
#define NESTED_CALL_DEPTH 6

extern const u8 nested_calls_start[], nested_calls_end[];
extern const struct branch_descriptor nested_calls_table[NESTED_CALL_DEPTH];

/* zero_length_call calls its next instruction, and then performs the struct msr_write passed as its data. */
extern const u8 zero_length_call_start[], zero_length_call_target[], zero_length_call_end[];
