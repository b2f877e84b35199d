/* An event specification is an event in perf's syntax, parsed without reference to a PMU. */
#pragma once

#include "lib/string.h"
#include "pmu/pmu.h"
#include "pmu/schedule.h"

#define MAX_PRECISE_LEVEL 3
#define MAX_FREQ	  100000

struct event_spec {
	struct span label; /* the value of the name= term, or else the whole text */
	enum unit { UNIT_CORE, UNIT_BRS, UNIT_IBS_OP, UNIT_IBS_FETCH } unit;

	/* These select a core event. `config` holds the raw fields in the layout of a counter's control. */
	enum event_id event;
	u64 config;

	/* These are the constraints from a vendor's event list. */
	u64 counters;  /* a mask of the allowed counters, or 0 for no constraint */
	u64 alone;     /* 1 if no other event may be counted at the same time */
	u64 pebs_only; /* 1 if the event is documented only for PEBS */

	u64 cnt_ctl, l3missonly, rand_en; /* IBS terms, each 0 or 1 */

	u64 rings; /* EVTSEL_USR, EVTSEL_OS or both */
	unsigned precise;
	u64 period, freq; /* at most one is nonzero */
	u64 group;	  /* mask of the events in the same braces */
};

struct event_spec_list {
	const struct cpu_info *cpu_info; /* input: selects among cpuid= terms; NULL selects the first */
	unsigned count;
	struct event_spec items[MAX_EVENTS];
};

/*
 * Appends the events of `list` to `specs`. Their labels point into `list`. On a syntax error, returns false
 * and adds the reason to `error`.
 */
bool event_spec_parse_list(struct event_spec_list *specs, struct span list, struct text *error);

/*
 * Moves the text up to the next comma outside slashes and braces from `rest` to `item`. Returns false if no
 * item remains.
 */
bool event_spec_get_next_item(struct span *rest, struct span *item);

/*
 * Sets `*matches` to whether `value`, from a cpuid= term, includes `cpu_info`. NULL always matches. Returns
 * false on a syntax error.
 */
bool event_spec_match_cpuid(struct span value, const struct cpu_info *cpu_info, bool *matches);

/* An alias is an event name in addition to those of enum event_id. */
struct event_alias {
	const char *name, *summary;
};

/* Returns the alias at `index`, or NULL past the last one. */
const struct event_alias *get_event_alias(size_t index);

static inline struct event_spec make_counting_spec(enum event_id event, u64 rings)
{
	return (struct event_spec){ .label = span_from_string(event_get_name(event)),
				    .event = event,
				    .rings = rings };
}

static inline bool event_spec_is_sampling(const struct event_spec *spec)
{
	return spec->period || spec->freq || spec->precise || spec->unit != UNIT_CORE;
}

/* Appends the formatted message to `error`, and returns false. */
bool event_spec_set_error(struct text *error, const char *format, ...) PRINTF(2, 3);

/* Appends "'ITEM': CAUSE" to `error`, and returns false. A long `item` is truncated so that `cause` fits. */
bool event_spec_set_item_error(struct text *error, struct span item, const char *cause);
