/*
 * The scheduler assigns events to counters, and multiplexes them if they do not all fit. It accesses no
 * hardware.
 */
#pragma once

#include "lib/bits.h"

#define MAX_EVENTS 16

/* A constraint describes the counters on which one event can run. */
struct event_constraint {
	u64 select;
	u64 counters; /* mask of the eligible counters */
	bool paired;  /* the event also occupies the next higher counter */
	u64 group;    /* mask of the events that must be scheduled together with it */
};

/* These totals accumulate over the time slices in which one event ran. */
struct event_totals {
	u64 slice_count;
	u64 counters; /* mask of the counters that it has run on */
	u64 time_running, iterations;
	u64 counted, overhead;
};

struct schedule {
	unsigned count;
	struct event_constraint constraints[MAX_EVENTS];
	struct event_totals totals[MAX_EVENTS];
	u64 time_enabled, iterations;
};

struct assignment {
	u64 events; /* mask of the scheduled events */
	u8 counter[MAX_EVENTS];
};

/*
 * Assigns a counter to each event in the mask `events`. Returns false, and leaves `assignment` unchanged, if
 * no valid assignment exists.
 */
bool schedule_assign_counters(const struct event_constraint *constraints, u64 events,
			      struct assignment *assignment);

/*
 * Returns the assignment for the next time slice. It has as many events as fit, and prefers those with the
 * fewest slices so far.
 */
struct assignment schedule_get_next_assignment(const struct schedule *schedule);

/* This is the result of one time slice. The arrays are indexed by event. */
struct time_slice {
	u64 time, iterations;
	u64 counted[MAX_EVENTS], overhead[MAX_EVENTS];
};

void schedule_add_slice(struct schedule *schedule, const struct assignment *assignment,
			const struct time_slice *slice);

/* Returns the count minus the measurement overhead, clamped at 0. */
static inline u64 event_totals_get_count(const struct event_totals *totals)
{
	return totals->counted - min_u64(totals->overhead, totals->counted);
}

/*
 * Sets `estimate` to the count of `event`, scaled by time_enabled / time_running. Returns false if the event
 * never ran, which is distinct from a count of 0.
 */
bool schedule_estimate_count(const struct schedule *schedule, unsigned event, u64 *estimate);
