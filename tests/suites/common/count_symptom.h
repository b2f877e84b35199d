/* These functions describe a count that is outside its permitted range to the errata table. */
#pragma once

#include "harness/erratum.h"
#include "harness/measurement.h"

/* Returns the symptom of `observed` relative to the range from `min` to `max`. Its error is 0 inside it. */
static inline struct symptom make_count_symptom(u64 select, u64 counters, u64 observed, u64 min, u64 max)
{
	bool is_deficit = observed < min;

	return (struct symptom){ .field = FIELD_COUNT,
				 .effect = is_deficit ? EFFECT_DEFICIT : EFFECT_EXCESS,
				 .counters = counters,
				 .select = select,
				 .error = is_deficit ? min - observed : observed - min_u64(observed, max),
				 .total = is_deficit ? min : max,
				 .unit = "events" };
}

/* Returns true, and makes the test KNOWN, if an erratum explains why `observed` is outside the range. */
static inline bool report_known_count(struct test *t, u64 select, u64 counters, u64 observed, u64 min,
				      u64 max)
{
	struct symptom symptom = make_count_symptom(select, counters, observed, min, max);

	return report_known_symptom(t, &symptom);
}

/*
 * Returns true if `observed`, the count of one window of `run`, exceeds `expected` by no more than a sporadic
 * erratum of `counter` permits. One window cannot show that the excess is sporadic, so expect_exact() then
 * checks its rate under the name `check`. Otherwise returns false and reports nothing.
 */
static inline bool check_sporadic_excess(struct test *t, const char *check,
					 const struct counter_config *config, unsigned counter,
					 const struct workload_run *run, u64 observed, u64 expected)
{
	const struct erratum *erratum =
		erratum_find_sporadic_excess(t->pmu, config->select[counter], counter);
	struct counter_config single_counter = *config;

	if (!erratum || observed <= expected || observed - expected > erratum->max_excess)
		return false;
	single_counter.counters = BIT(counter);
	expect_exact(t, check, &single_counter, run);
	return true;
}
