/* Declares the workloads that several suites share. The .asm files document their behaviour and data. */
#pragma once

#include "measure/workload.h"

extern const struct workload countdown_workload, mixed_workload, moves_workload, far_return_workload;
extern const struct workload flops_workload, chain_workload, poll_workload;

/*
 * This is the minimum duration of one iteration of chain: eight multiplications of at least three cycles,
 * less one multiplication as a margin.
 */
#define CHAIN_MIN_CYCLES 21

extern const struct workload cache_miss_workload, load_walk_workload, call_walk_workload;

#define OPCODE_RET 0xc3

struct walk {
	const void *pages;
	u64 page_mask; /* page count - 1; the count is a power of two */
};

/*
 * Initializes the zeroed memory at `data` for `workload`. The poll workload's flag stays 0, so it runs all
 * iterations.
 */
static inline void init_workload_data(const struct workload *workload, void *data, struct walk walk, u64 seed)
{
	if (workload == &load_walk_workload || workload == &call_walk_workload)
		*(struct walk *)data = walk;
	else if (workload != &poll_workload)
		*(u64 *)data = seed | 1;
}

#define SWITCH_CASES	 20
#define SWITCH_CASE_SIZE 32

extern const struct workload rand_switch_workload, fixed_switch_workload;

/*
 * These labels mark the loop start, the indirect jump, the first of the evenly spaced cases and the loop
 * branch.
 */
extern const u8 rand_switch_loop[], rand_switch_dispatch[], rand_switch_cases[], rand_switch_again[];
