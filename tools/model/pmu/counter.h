/* Declares the engine's internal interface to the counters of counter_set.h. */
#pragma once

#include "model/core/timeline_state.h"
#include "model/counter_set.h"

struct counter {
	struct counter_config programmed; /* configuration that the guest wrote */
	struct counter_config effective;  /* `programmed` after fault injection */
	u64 value, mask;
	u64 remainder; /* remainder of the division by `divisor` */
	u64 posted;    /* pending count from counter_add() */
	bool level;    /* counter mask condition in the last cycle */
	bool skips_instruction;
	bool has_overflowed; /* It has overflowed since it was last written. */
};

struct counter_set {
	u64 defined, enabled, frozen, running, status;
	u64 sticky;	    /* status bits that are set again after their next clearing */
	u64 counted_events; /* events that the running counters count */
	/* These select whether the WRMSRs that start and stop a counter are counted. */
	bool counts_start, counts_stop;
	bool cold;
	struct counter counters[MAX_COUNTERS];
};

void counters_reset(struct cpu *cpu);

/* Adds the event `counts` of `ring` to the counters, and handles their overflows. */
void counters_add_events(struct cpu *cpu, const u32 *counts, u8 ring);

/*
 * Stores in `deadlines` the earliest possible overflow of each counter that counts in `ring`. Returns their
 * number.
 */
unsigned counters_get_deadlines(const struct cpu *cpu, u8 ring, struct deadline *deadlines);

static inline u64 counters_get_counted_events(const struct cpu *cpu)
{
	return cpu->counters->counted_events;
}

/* Returns the bitmask of the running counters whose interrupt is enabled. */
u64 counters_get_armed(const struct cpu *cpu);
