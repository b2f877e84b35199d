/* These cases test the decisions on counts, errata, unknown NMIs, a test's rounds and the whole run. */
#include "harness/verdict.h"
#include "measure/erratum_verdict.h"
#include "measure/exact.h"
#include "measure/nmi_attribution.h"
#include "modes/soak.h"

#include "case.h"

#define EVENTS	 100000
#define OVERHEAD 8
#define PAIRS	 24

/* `get_error` returns the counter's error in the window with index `window`, which has `events` events. */
static enum count_class classify_counter(u64 pairs, s64 (*get_error)(u64 window, u64 events))
{
	struct trials trials = { 0 };

	for (u64 pair = 0; pair < pairs; pair++) {
		series_add(&trials.single, EVENTS + OVERHEAD + get_error(2 * pair, EVENTS));
		series_add(&trials.doubled, 2 * EVENTS + OVERHEAD + get_error(2 * pair + 1, 2 * EVENTS));
	}
	return trials_classify(&trials, EVENTS);
}

#define ERROR_FUNCTION(name, expression)        \
	static s64 name(u64 window, u64 events) \
	{                                       \
		(void)window, (void)events;     \
		return (s64)(expression);       \
	}

ERROR_FUNCTION(add_no_error, 0)
ERROR_FUNCTION(lose_all_events, -(events + OVERHEAD))
ERROR_FUNCTION(add_one_in_100000, events / 100000)
ERROR_FUNCTION(lose_one_in_100000, -(events / 100000))
ERROR_FUNCTION(add_excess_twice, window == 3 || window == 8 ? 5000 : 0)
ERROR_FUNCTION(add_sporadic_excess, window % 7 == 0)
ERROR_FUNCTION(add_frequent_excess, window % 7 != 0)
ERROR_FUNCTION(lose_one_event_per_size, -(window == 4 || window == 5))
ERROR_FUNCTION(add_random_excess, random() % 3 ? 0 : random() % 10000)

CASE(classifies_each_error_pattern)
{
	assert_int_equal(classify_counter(PAIRS, add_no_error), COUNT_EXACT);
	assert_int_equal(classify_counter(PAIRS, lose_all_events), COUNT_DEFICIT);
	assert_int_equal(classify_counter(PAIRS, add_one_in_100000), COUNT_WRONG_SLOPE);
	assert_int_equal(classify_counter(PAIRS, lose_one_in_100000), COUNT_WRONG_SLOPE);
	assert_int_equal(classify_counter(PAIRS, add_excess_twice), COUNT_RARE_EXCESS);
	assert_int_equal(classify_counter(PAIRS, add_sporadic_excess), COUNT_SPORADIC_EXCESS);
	assert_int_equal(classify_counter(PAIRS, add_frequent_excess), COUNT_FREQUENT_EXCESS);
}

/* An erratum that only overcounts must not explain a lost event. */
CASE(distinguishes_rare_loss_from_rare_excess)
{
	assert_int_equal(classify_counter(PAIRS, lose_one_event_per_size), COUNT_FREQUENT_EXCESS);
}

CASE(detects_only_deficit_with_too_few_windows)
{
	assert_int_equal(classify_counter(0, add_no_error), COUNT_UNMEASURED);
	assert_int_equal(classify_counter(MIN_CLEAN_WINDOWS - 1, add_no_error), COUNT_UNMEASURED);
	assert_int_equal(classify_counter(1, lose_all_events), COUNT_DEFICIT);
}

CASE(preserves_slope_under_additive_disturbances)
{
	for (unsigned seed = 1; seed <= 1000; seed++) {
		srandom(seed);
		assert_in_range(classify_counter(PAIRS, add_random_excess), COUNT_EXACT,
				COUNT_FREQUENT_EXCESS);
	}
}

static enum outcome get_outcome(u64 passed, u64 known, u64 inconclusive, u64 failed)
{
	return test_stats_get_outcome(
		&(struct test_stats){ .rounds = { 0, passed, known, inconclusive, failed } });
}

CASE(reports_most_severe_round_ignoring_rare_inconclusive_rounds)
{
	assert_int_equal(get_outcome(0, 0, 0, 0), OUTCOME_SKIP);
	assert_int_equal(get_outcome(9999, 0, 0, 1), OUTCOME_FAIL);
	assert_int_equal(get_outcome(9999, 1, 0, 0), OUTCOME_KNOWN);
	assert_int_equal(get_outcome(9990, 0, 10, 0), OUTCOME_PASS);
	assert_int_equal(get_outcome(1, 0, 1, 0), OUTCOME_INCONCLUSIVE);
	assert_int_equal(get_outcome(0, 0, 1, 0), OUTCOME_INCONCLUSIVE);
}

CASE(reports_any_inconclusive_round_of_required_test)
{
	struct test_stats stats = { .rounds[OUTCOME_PASS] = 9999, .is_required = true };

	assert_int_equal(test_stats_get_outcome(&stats), OUTCOME_PASS);
	stats.rounds[OUTCOME_INCONCLUSIVE] = 1;
	assert_int_equal(test_stats_get_outcome(&stats), OUTCOME_INCONCLUSIVE);
}

/* Returns the number of `running` lines of an 8-hour soak. */
static u64 count_soak_lines(u64 test_count, u64 round_us)
{
	struct soak_state state = { test_count, .remaining_rounds = UINT64_MAX,
				    .remaining_us = 8 * 3600 * (u64)US_PER_SECOND };
	u64 line_count = 0;

	while (state.remaining_us >= round_us) {
		state.batch_rounds = soak_get_batch_size(&state);
		state.batch_us = state.batch_rounds * round_us;
		assert_in_range(state.batch_us, round_us, state.remaining_us);
		state.completed_rounds += state.batch_rounds;
		state.remaining_us -= state.batch_us;
		line_count += test_count;
	}
	return line_count;
}

CASE(limits_soak_to_one_running_line_per_second)
{
	assert_in_range(count_soak_lines(2, 100), 28000, 29000);
	assert_in_range(count_soak_lines(150, 2 * US_PER_SECOND), 28000, 30000);
	assert_int_equal(count_soak_lines(2, 60 * US_PER_SECOND), 2 * 8 * 60);
}

#define GET_VERDICT(...) decide_verdict(&(struct summary){ __VA_ARGS__ }).result

CASE(passes_only_complete_run)
{
	assert_int_equal(GET_VERDICT(.tests = { 3, 1 }), VERDICT_PASS);
	assert_int_equal(GET_VERDICT(.tests[OUTCOME_KNOWN] = 1), VERDICT_PASS);
	assert_int_equal(GET_VERDICT(.tests[OUTCOME_SKIP] = 3), VERDICT_INCOMPLETE);
	assert_int_equal(GET_VERDICT(.tests = { 0, 9, 0, 1 }), VERDICT_INCOMPLETE);
	assert_int_equal(GET_VERDICT(.tests = { 0, 9 }, .cpus_missing = 1), VERDICT_INCOMPLETE);
	assert_int_equal(GET_VERDICT(.tests = { 0, 9 }, .no_counter_usable = true), VERDICT_INCOMPLETE);
	assert_int_equal(GET_VERDICT(.tests = { 0, 5 }, .no_pmu = "none"), VERDICT_NO_PMU);
	assert_int_equal(GET_VERDICT(.tests = { 0, 9, 0, 1, 1 }, .no_pmu = "none", .cpus_missing = 1),
			 VERDICT_FAIL);
	assert_int_equal(GET_VERDICT(.tests = { 16, 9 }, .untested_feature = "pebs"), VERDICT_INCOMPLETE);
	assert_int_equal(GET_VERDICT(.tests = { 16, 9, 0, 0, 1 }, .untested_feature = "pebs"), VERDICT_FAIL);
	assert_int_equal(GET_VERDICT(.options_error = "bad", .no_pmu = "none"), VERDICT_REFUSED);
}

CASE(decides_erratum_verdict_from_match_and_symptoms)
{
	assert_int_equal(decide_erratum_verdict(ERRATUM_LISTED, true, 1, 9), ERRATUM_VERDICT_HIDDEN);
	assert_int_equal(decide_erratum_verdict(ERRATUM_LISTED, false, 0, 0), ERRATUM_VERDICT_NOT_EXERCISED);
	assert_int_equal(decide_erratum_verdict(ERRATUM_LISTED, false, 0, 9), ERRATUM_VERDICT_ABSENT);
	assert_int_equal(decide_erratum_verdict(ERRATUM_LISTED, false, 1, 9), ERRATUM_VERDICT_KNOWN);
	assert_int_equal(decide_erratum_verdict(ERRATUM_SAME_GENERATION, false, 1, 9),
			 ERRATUM_VERDICT_KNOWN_UNLISTED);
	assert_int_equal(decide_erratum_verdict(ERRATUM_FIXED_BY_MICROCODE, false, 1, 9),
			 ERRATUM_VERDICT_UNEXPECTED);
	assert_int_equal(decide_erratum_verdict(ERRATUM_UNLISTED, false, 1, 9), ERRATUM_VERDICT_UNEXPECTED);
}

/* The test requests 10 windows, so the limit is 344 pairs in its first run. */
#define ATTRIBUTE_NMIS(run_count, ...) \
	attribute_unknown_nmis(&(struct nmi_comparison){ __VA_ARGS__ }, 10, run_count)

CASE(attributes_only_recurring_armed_nmis_to_source)
{
	assert_int_equal(ATTRIBUTE_NMIS(1, .pair_count = 343, .affected_windows = 23, .armed_nmis = 900),
			 NMIS_UNDECIDED);
	assert_int_equal(ATTRIBUTE_NMIS(1, .pair_count = 344, .affected_windows = 23), NMIS_NOT_RECURRING);
	assert_int_equal(ATTRIBUTE_NMIS(1, .pair_count = 344, .affected_windows = 24), NMIS_FROM_SOURCE);
	assert_int_equal(ATTRIBUTE_NMIS(2, .pair_count = 24, .affected_windows = 24), NMIS_UNDECIDED);
	assert_int_equal(ATTRIBUTE_NMIS(1, .pair_count = 24, .affected_windows = 24, .idle_nmis = 1),
			 NMIS_FROM_PLATFORM);
}
