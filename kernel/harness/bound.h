/* These pure functions decide what a missed bound means, on one CPU and between identical CPUs. */
#pragma once

#include "lib/bound.h"

enum bound_result {
	BOUND_MET,
	BOUND_ESTIMATE_MISSED, /* The other CPUs of the group determine the outcome. */
	BOUND_VIOLATED,	       /* The check fails. */
};

/* Compares `observed` with the inclusive range from `min` to `max`. A result of 0 below `min` is dead. */
enum bound_result bound_classify(const struct bound *bound, u64 observed, u64 min, u64 max);

#define MAX_ESTIMATES_PER_TEST 32

/* This records how one CPU's checks compared with their estimated bounds in one round of one test. */
struct estimate_history {
	struct estimate_record {
		const struct bound *bound;
		const char *check;
		u64 check_count;
		u64 first_miss; /* 1-based number of the first check that missed, or 0 */
	} records[MAX_ESTIMATES_PER_TEST];
	unsigned count;
};

void estimate_history_add(struct estimate_history *history, const struct bound *bound, const char *check,
			  bool is_met);

/*
 * Returns true if the CPU of `peer` met the estimate that another CPU missed in `miss`. A peer that missed it
 * too, or that ended before it reached the check that missed, is no evidence against the other CPU.
 */
bool is_estimate_met_by_peer(const struct estimate_record *miss, const struct estimate_history *peer);
