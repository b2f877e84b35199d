/*
 * A measurement window is a function call during which counters run. Assembly code opens and closes it with
 * two lists of MSR writes, so its overhead is constant: eight instructions if each list has one write.
 */
#pragma once

#include "pmu/pmu.h"

/* A counter configuration assigns an event to each counter in the mask `counters`. */
struct counter_config {
	u64 counters;
	u64 smi_counters;	  /* counters that detect SMIs, which must run whenever any other does */
	u64 select[MAX_COUNTERS]; /* without EVTSEL_EN */
	u8 event[MAX_COUNTERS];	  /* enum event_id */
};

/* These add `counter` to `config`. `flags` holds the ring bits and any other control bits. */
void config_add_event(struct counter_config *config, const struct pmu *pmu, unsigned counter,
		      enum event_id event, u64 flags);
void config_add_raw(struct counter_config *config, unsigned counter, u64 select);
void config_add_smi_counter(struct counter_config *config, const struct pmu *pmu, unsigned counter,
			    enum event_id event);

/* Returns a configuration with `event` on each of `counters` that is usable and can count it. */
struct counter_config make_config(const struct pmu *pmu, u64 counters, enum event_id event, u64 flags);

/*
 * Returns a configuration that gives each usable one of `counters` an event that all code increments:
 * instructions, or the clock of a fixed counter.
 */
struct counter_config make_any_event_config(const struct pmu *pmu, u64 counters, u64 flags);

/*
 * Works like make_any_event_config(), but prefers events that interrupts and ring changes do not increment.
 * Counters that have no deterministic event are omitted.
 */
struct counter_config make_deterministic_config(const struct pmu *pmu, u64 counters, u64 flags);

struct msr_write {
	u64 msr, value;
};

struct window {
	u64 write_count; /* entries in each list; with 0 the window is an ordinary call */
	struct msr_write open[FIXED(0)], close[FIXED(0)];
};

/*
 * Programs the controls of `config` and fills `window`. The counters stay stopped and keep their counts.
 * Without a global control register, SMI counters start first and stop last, followed by the others in
 * descending order, as a merged pair requires.
 */
void window_prepare(struct window *window, struct pmu *pmu, const struct counter_config *config);

/* Adds `msr` to `window`. `open` is the last value written on opening, and `close` the first on closing. */
void window_append(struct window *window, u32 msr, u64 open, u64 close);

/* Opens `window`, calls function(a, b), closes `window`, and returns the function's result. */
u64 window_call(u64 a, u64 b, const void *function, const struct window *window);

/* Clears the control register of each counter in `config`. */
void window_release(struct pmu *pmu, const struct counter_config *config);
