/*
 * Implements the counter mask, invert and edge bits. The model has no per-cycle event counts, so it
 * distributes an interval's events evenly over a subset of its cycles. All counters use the same
 * distribution, which preserves two identities of hardware: the counts for a mask and its inverse sum to the
 * cycles, and the counts for all masks sum to the events.
 */
#pragma once

#include "model/counter_set.h"

/*
 * Returns the counter's increment for an interval with `events` events and `cycles` cycles. `*level` carries
 * the condition of the last cycle to the next interval.
 */
u64 count_with_threshold(const struct counter_config *config, u64 events, u64 cycles, bool *level);

static inline bool is_counting_condition_cycles(const struct counter_config *config)
{
	return config->threshold || config->edge;
}
