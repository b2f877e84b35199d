/* Suites select events by these identifiers. Each driver provides the encodings. */
#pragma once

#include "lib/bits.h"

enum event_id {
	/*
	 * A workload declares its count per iteration for each of these events, in this order (workload.inc).
	 */
	EV_INSTRUCTIONS,
	EV_BRANCHES,
	EV_TAKEN,
	EV_CONDITIONAL,
	EV_RETURNS,
	EV_FAR,
	EV_LOADS, /* retired loads; unavailable on CPUs that count loads at dispatch */
	EV_STORES,
	EV_FLOPS, /* needs a merged counter pair on AMD */
	EV_KNOWN_COUNT,

	EV_CYCLES = EV_KNOWN_COUNT,
	EV_REF_CYCLES,
	EV_MISPREDICTS,
	EV_CACHE_REFERENCES,
	EV_CACHE_MISSES,
	EV_DTLB_MISSES,
	EV_ITLB_MISSES,
	EV_SLOTS,
	EV_SMIS,
	EV_COUNT,

	EV_RAW = EV_COUNT, /* any other encoding */
};

struct event {
	u64 select;   /* event, unit mask and their extensions, as in a general counter's control */
	u64 counters; /* mask of the general and fixed counters that can count it; 0 if unsupported */
};

/* Returns the name of `event`, which is perf's name if perf has one, such as "branch-misses". */
const char *event_get_name(enum event_id event);
const char *event_get_summary(enum event_id event);
