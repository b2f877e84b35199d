/* These cases test the decisions on a missed bound: on one CPU, between CPUs, and over rounds. */
#include "harness/verdict.h"

#include "case.h"

#define CPU_COUNT 3

DOCUMENTED_BOUND(manual, "a manual");
DERIVED_BOUND(physics, "physics");
ESTIMATED_BOUND(rate, 200, "an estimate");
ESTIMATED_BOUND(share, 200, "another estimate");

static struct test_result storage[CPU_COUNT];
static struct test_result *const results[CPU_COUNT] = { &storage[0], &storage[1], &storage[2] };
static struct test tests[CPU_COUNT];

static void reset_tests(void)
{
	static const struct options options;

	for (unsigned cpu = 0; cpu < CPU_COUNT; cpu++) {
		tests[cpu] = (struct test){ .options = &options, .result = results[cpu] };
		test_result_clear(results[cpu]);
	}
}

static void check_rate(unsigned cpu, u64 observed)
{
	expect_between(&tests[cpu], "rate", observed, 100, 200, &rate_bound);
}

CASE(fails_any_miss_of_documented_or_derived_bound)
{
	assert_int_equal(bound_classify(&manual_bound, 100, 100, 200), BOUND_MET);
	assert_int_equal(bound_classify(&manual_bound, 200, 100, 200), BOUND_MET);
	assert_int_equal(bound_classify(&manual_bound, 99, 100, 200), BOUND_VIOLATED);
	assert_int_equal(bound_classify(&physics_bound, 201, 100, 200), BOUND_VIOLATED);
}

CASE(fails_only_gross_or_dead_miss_of_estimate)
{
	assert_int_equal(bound_classify(&rate_bound, 50, 100, 200), BOUND_ESTIMATE_MISSED);
	assert_int_equal(bound_classify(&rate_bound, 49, 100, 200), BOUND_VIOLATED);
	assert_int_equal(bound_classify(&rate_bound, 400, 100, 200), BOUND_ESTIMATE_MISSED);
	assert_int_equal(bound_classify(&rate_bound, 401, 100, 200), BOUND_VIOLATED);
	assert_int_equal(bound_classify(&rate_bound, 0, 1, 200), BOUND_VIOLATED);
	assert_int_equal(bound_classify(&rate_bound, 0, 0, 200), BOUND_MET);
	assert_int_equal(bound_classify(&rate_bound, 1, 0, 0), BOUND_ESTIMATE_MISSED);
	assert_int_equal(bound_classify(&rate_bound, UINT64_MAX, 0, BIT(62)), BOUND_VIOLATED);
	assert_int_equal(bound_classify(&rate_bound, UINT64_MAX, 0, BIT(63)), BOUND_ESTIMATE_MISSED);
}

CASE(prints_name_and_kind_of_missed_bound)
{
	reset_tests();
	assert_false(expect_at_most(&tests[0], "depth", 17, 16, &manual_bound));
	assert_int_equal(results[0]->outcome, OUTCOME_FAIL);
	assert_string_equal(results[0]->messages[0].text,
			    " check=depth expected=..16 observed=17 bound=manual bound_kind=documented");
}

CASE(is_inconclusive_if_all_cpus_miss_estimate)
{
	reset_tests();
	for (unsigned cpu = 0; cpu < CPU_COUNT; cpu++)
		check_rate(cpu, 201 + cpu);
	assert_true(resolve_missed_estimates(results, CPU_COUNT));
	for (unsigned cpu = 0; cpu < CPU_COUNT; cpu++) {
		assert_int_equal(results[cpu]->outcome, OUTCOME_INCONCLUSIVE);
		assert_int_equal(results[cpu]->messages[0].kind, MESSAGE_ESTIMATE);
	}
	assert_string_equal(results[0]->reason,
			    "missed the estimated bound rate: expected 100..200, observed 201");
}

CASE(fails_cpus_that_miss_estimate_that_peer_meets)
{
	reset_tests();
	check_rate(0, 201);
	check_rate(1, 99);
	check_rate(2, 200);
	assert_true(resolve_missed_estimates(results, CPU_COUNT));
	assert_int_equal(results[0]->outcome, OUTCOME_FAIL);
	assert_int_equal(results[1]->messages[0].kind, MESSAGE_FAILURE);
	assert_int_equal(results[2]->outcome, OUTCOME_PASS);
}

CASE(ignores_peer_that_did_not_reach_missed_check)
{
	reset_tests();
	check_rate(0, 150);
	check_rate(0, 201);
	check_rate(1, 150);
	expect_at_most(&tests[2], "other_check", 1, 1, &rate_bound);
	expect_at_most(&tests[2], "other_check", 1, 1, &rate_bound);
	resolve_missed_estimates(results, CPU_COUNT);
	assert_int_equal(results[0]->outcome, OUTCOME_INCONCLUSIVE);

	check_rate(1, 150);
	resolve_missed_estimates(results, CPU_COUNT);
	assert_int_equal(results[0]->outcome, OUTCOME_FAIL);
}

CASE(decides_each_estimate_separately)
{
	reset_tests();
	for (unsigned cpu = 0; cpu < CPU_COUNT; cpu++) {
		check_rate(cpu, 201);
		expect_at_most(&tests[cpu], "share", cpu == 1 ? 11 : 10, 10, &share_bound);
	}
	resolve_missed_estimates(results, CPU_COUNT);
	assert_int_equal(results[0]->outcome, OUTCOME_INCONCLUSIVE);
	assert_int_equal(results[1]->outcome, OUTCOME_FAIL);
	assert_int_equal(results[1]->messages[0].kind, MESSAGE_ESTIMATE);
	assert_int_equal(results[1]->messages[1].kind, MESSAGE_FAILURE);
}

CASE(reports_no_miss_after_result_is_cleared)
{
	reset_tests();
	check_rate(0, 201);
	reset_tests();
	check_rate(1, 200);
	assert_false(resolve_missed_estimates(results, CPU_COUNT));
}

CASE(retains_missed_estimate_among_passing_rounds)
{
	struct test_stats stats = { .rounds = { [OUTCOME_PASS] = 99, [OUTCOME_INCONCLUSIVE] = 1 } };

	assert_int_equal(test_stats_get_outcome(&stats), OUTCOME_PASS);
	stats.has_missed_estimate = true;
	assert_int_equal(test_stats_get_outcome(&stats), OUTCOME_INCONCLUSIVE);
}
