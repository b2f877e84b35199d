/*
 * These pure functions decide whether a counter is exact, given the trials of all the counters that ran with
 * it. docs/trust.md lists the verdicts in a table.
 */
#pragma once

#include "measure/disturbance.h"
#include "measure/exact.h"
#include "measure/workload.h"
#include "pmu/errata.h"

/* A window of N iterations contains this number of events of the rarest type. */
#define EXACT_WINDOW_EVENTS 100000

/* For short windows, the iterations are divided by this factor and the pair count is multiplied by it. */
#define EXACT_SHORT_WINDOW_DIVISOR 16

struct exact_measurement {
	const struct counter_config *config;
	struct workload_run run; /* a window of N iterations */
	u64 pair_count;		 /* requested number of window pairs */
	bool has_short_windows;
	bool is_guest;
	u64 measured_counters;			    /* counters whose trials come from the latest windows */
	enum smi_detection smi_detection;	    /* detection method in the latest windows */
	const struct erratum *errata[MAX_COUNTERS]; /* erratum that intermittently overcounts, or NULL */
	struct trials trials[MAX_COUNTERS];
};

enum exact_verdict { EXACT_PASS, EXACT_FAIL, EXACT_UNRESOLVED };

/* Returns the number of events that `counter` should count in N iterations. */
u64 exact_get_expected_events(const struct exact_measurement *measurement, unsigned counter);

/* Returns the number of events that `counter` should have counted in all its clean windows. */
u64 exact_get_covered_events(const struct exact_measurement *measurement, unsigned counter);

/* Returns the other counters that had the same event select as `counter` in the latest windows. */
u64 exact_get_peer_counters(const struct exact_measurement *measurement, unsigned counter);

/* Decides after the first trials. Only a deficit fails, and any unexplained excess needs a retrial. */
enum exact_verdict exact_decide_first_trial(const struct exact_measurement *measurement, unsigned counter);

/* Decides after a retrial. An excess fails if disturbances cannot explain it. */
enum exact_verdict exact_decide_retrial(const struct exact_measurement *measurement, unsigned counter);

/* Returns true if one of `counters` exceeded its erratum's maximum excess, but in too few windows to fail. */
bool exact_has_isolated_outliers(const struct exact_measurement *measurement, u64 counters);

struct count_mismatch {
	u64 expected, observed;
};
/*
 * Returns the counts to report for a `counter` that failed, without the window's overhead if that is known.
 */
struct count_mismatch exact_get_mismatch(const struct exact_measurement *measurement, unsigned counter);
/*
 * Returns the part of the excess that the erratum of `counter` does not explain, or 0 if it has no erratum.
 */
u64 exact_get_unexplained_excess(const struct exact_measurement *measurement, unsigned counter);
