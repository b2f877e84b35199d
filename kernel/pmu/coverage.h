/* A coverage gap is a feature that the CPU has but that cannot be tested. Each is an `untested` log line. */
#pragma once

#include "lib/format.h"

#define MAX_COVERAGE_GAPS 8 /* a feature has at most one gap */

enum gap_cause { GAP_FIRMWARE, GAP_PMUTEST, GAP_CPU };

struct coverage_gap {
	const char *feature;
	const char *suite; /* the gap is reported only if a test of this suite is selected */
	enum gap_cause cause;
	bool is_blocking; /* CPUID advertises the feature and it cannot be exercised: the run is INCOMPLETE */
	char reason[160];
};

struct coverage_gaps {
	unsigned count;
	struct coverage_gap list[MAX_COVERAGE_GAPS];
};

struct pmu;

/* Adds a gap that makes the run INCOMPLETE. `feature` is also the name of its suite. */
void coverage_add_blocking_gap(struct pmu *pmu, const char *feature, enum gap_cause cause, const char *format,
			       ...) PRINTF(4, 5);

/* Adds a gap that does not affect the verdict. */
void coverage_add_gap(struct pmu *pmu, const char *feature, const char *suite, enum gap_cause cause,
		      const char *format, ...) PRINTF(5, 6);

/* Adds a blocking gap if `feature` needs one of `counters` and none of them is usable. */
void coverage_require_counter(struct pmu *pmu, const char *feature, u64 counters);

/*
 * Adds the gaps in the tables that are keyed by CPU model: errata, and the encodings of `expected_events`,
 * a mask of enum event_id.
 */
void coverage_check_model_tables(struct pmu *pmu, u64 expected_events);

bool coverage_are_gaps_equal(const struct coverage_gaps *a, const struct coverage_gaps *b);

/* Returns the value of the log's `cause` key. */
const char *coverage_get_cause_name(enum gap_cause cause);
