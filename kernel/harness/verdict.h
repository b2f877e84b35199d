/* These pure functions derive a test's outcome from its rounds, and the run's verdict from its tests. */
#pragma once

#include "harness/result.h"

/* These statistics accumulate one test's outcomes over the rounds of a run. */
struct test_stats {
	const struct test_case *test;
	u64 rounds[OUTCOME_COUNT];
	char reason[OUTCOME_COUNT][REASON_SIZE]; /* reason of the first round with each outcome */
	u64 first_failed_round;
	u64 last_round_us;	  /* duration of the test's latest round */
	bool has_missed_estimate; /* Some CPU missed an estimated bound in some round. */
	bool is_required;	  /* The test matches require=. */
};

/*
 * Returns the most severe outcome of any round. Unless the test is required or missed an estimate,
 * inconclusive rounds are ignored if they are fewer than the rounds that gave a result.
 */
enum outcome test_stats_get_outcome(const struct test_stats *stats);

struct summary {
	const char *options_error;
	const char *no_pmu;	      /* reason that no CPU has counters, or NULL */
	const char *untested_feature; /* reason that a selected, advertised feature was not tested, or NULL */
	unsigned tests[OUTCOME_COUNT];
	unsigned cpus_missing;
	unsigned machine_check_count;
	bool no_counter_usable; /* Some CPU has no usable counter. */
};

struct verdict {
	enum log_verdict result;
	const char *reason; /* NULL for PASS and FAIL */
};

struct verdict decide_verdict(const struct summary *summary);
