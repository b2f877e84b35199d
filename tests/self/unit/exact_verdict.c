/* These cases test the verdicts on exact counts, with synthetic trials of two counters. */
#include "measure/exact_verdict.h"

#include "case.h"
#include "measure/exact_symptom.h"

#define EVENTS	   EXACT_WINDOW_EVENTS
#define OVERHEAD   8
#define PAIR_COUNT 24

static const struct workload workload = { .events_per_iteration[EV_BRANCHES] = 1 };
static const struct counter_config config = { .counters = BIT(0) | BIT(1),
					      .select = { EVTSEL_OS, EVTSEL_OS },
					      .event = { EV_BRANCHES, EV_BRANCHES } };
static const struct erratum erratum = { .max_excess = 10 };
static struct exact_measurement measurement;

/* The first `window_count` windows have `excess`, and every window has `slope_error` per N iterations. */
struct count_error {
	unsigned window_count;
	s64 excess, slope_error;
};

static void add_trials(unsigned counter, struct count_error error)
{
	struct trials *trials = &measurement.trials[counter];

	for (unsigned i = 0; i < 2 * PAIR_COUNT; i++)
		series_add(i % 2 ? &trials->doubled : &trials->single,
			   (EVENTS + error.slope_error) * (i % 2 + 1) + OVERHEAD +
				   (i < error.window_count ? error.excess : 0));
	measurement.measured_counters |= BIT(counter);
}

/* Resets `measurement` to the trials of counter 0 with the given fields of struct count_error. */
#define SET_TRIALS(detection, ...) set_trials(detection, (struct count_error){ __VA_ARGS__ })

static void set_trials(enum smi_detection detection, struct count_error error)
{
	measurement = (struct exact_measurement){ .config = &config,
						  .run = { &workload, .iterations = EVENTS },
						  .pair_count = PAIR_COUNT,
						  .smi_detection = detection };
	add_trials(0, error);
}

#define ASSERT_VERDICTS(first_trial, retrial)                                             \
	do {                                                                              \
		assert_int_equal(exact_decide_first_trial(&measurement, 0), first_trial); \
		assert_int_equal(exact_decide_retrial(&measurement, 0), retrial);         \
	} while (0)

static void assert_mismatch(u64 expected, u64 observed)
{
	assert_int_equal(exact_get_mismatch(&measurement, 0).expected, expected);
	assert_int_equal(exact_get_mismatch(&measurement, 0).observed, observed);
}

CASE(passes_exact_counter_only_with_all_windows)
{
	SET_TRIALS(SMIS_UNDETECTED, 0);
	ASSERT_VERDICTS(EXACT_PASS, EXACT_PASS);
	assert_int_equal(exact_get_covered_events(&measurement, 0), 3 * PAIR_COUNT * EVENTS);
	measurement.pair_count++;
	ASSERT_VERDICTS(EXACT_UNRESOLVED, EXACT_UNRESOLVED);
}

CASE(fails_deficit_despite_erratum_and_missing_windows)
{
	SET_TRIALS(SMIS_UNDETECTED, .window_count = 1, .excess = -100);
	measurement.errata[0] = &erratum;
	measurement.pair_count++;
	ASSERT_VERDICTS(EXACT_FAIL, EXACT_FAIL);
	assert_mismatch(EVENTS, EVENTS + OVERHEAD - 100);

	SET_TRIALS(SMIS_UNDETECTED, .slope_error = -5);
	assert_mismatch(2 * EVENTS, 2 * EVENTS + OVERHEAD - 10);
}

CASE(fails_counts_in_disabled_ring)
{
	SET_TRIALS(SMIS_COUNTED, 0);
	measurement.run.ring = 3;
	ASSERT_VERDICTS(EXACT_UNRESOLVED, EXACT_FAIL);
	assert_mismatch(0, EVENTS);
}

CASE(fails_recurring_excess_only_in_provably_clean_windows)
{
	SET_TRIALS(SMIS_COUNTED, .window_count = RECURRING_WINDOWS - 1, .excess = 1);
	ASSERT_VERDICTS(EXACT_UNRESOLVED, EXACT_PASS);

	SET_TRIALS(SMIS_COUNTED, .window_count = RECURRING_WINDOWS, .excess = 1);
	ASSERT_VERDICTS(EXACT_UNRESOLVED, EXACT_FAIL);
	assert_mismatch(3 * PAIR_COUNT * EVENTS, 3 * PAIR_COUNT * EVENTS + RECURRING_WINDOWS);
	measurement.is_guest = true;
	ASSERT_VERDICTS(EXACT_UNRESOLVED, EXACT_PASS);

	SET_TRIALS(SMIS_UNDETECTED, .window_count = RECURRING_WINDOWS, .excess = 1);
	ASSERT_VERDICTS(EXACT_UNRESOLVED, EXACT_PASS);
}

CASE(fails_excess_that_peer_counter_lacks)
{
	SET_TRIALS(SMIS_UNDETECTED, .window_count = 20, .excess = 500);
	add_trials(1, (struct count_error){ .window_count = 20, .excess = 500 });
	ASSERT_VERDICTS(EXACT_UNRESOLVED, EXACT_PASS);

	SET_TRIALS(SMIS_UNDETECTED, .window_count = 20, .excess = 500);
	add_trials(1, (struct count_error){ 0 });
	ASSERT_VERDICTS(EXACT_UNRESOLVED, EXACT_FAIL);
}

CASE(fails_constant_slope_error_in_short_windows)
{
	SET_TRIALS(SMIS_UNDETECTED, .slope_error = 1);
	ASSERT_VERDICTS(EXACT_UNRESOLVED, EXACT_UNRESOLVED);
	measurement.has_short_windows = true;
	ASSERT_VERDICTS(EXACT_UNRESOLVED, EXACT_FAIL);
	assert_mismatch(EVENTS, EVENTS + 1);
}

CASE(accepts_excess_only_within_erratum_limits)
{
	SET_TRIALS(SMIS_COUNTED, .window_count = 6, .excess = erratum.max_excess);
	measurement.errata[0] = &erratum;
	ASSERT_VERDICTS(EXACT_PASS, EXACT_PASS);
	assert_int_equal(exact_get_unexplained_excess(&measurement, 0), 0);

	SET_TRIALS(SMIS_INFERRED, .window_count = 6, .excess = erratum.max_excess + 1);
	measurement.errata[0] = &erratum;
	ASSERT_VERDICTS(EXACT_UNRESOLVED, EXACT_FAIL);
	assert_false(exact_has_isolated_outliers(&measurement, BIT(0)));

	SET_TRIALS(SMIS_COUNTED, .window_count = PAIR_COUNT + 1, .excess = 1);
	measurement.errata[0] = &erratum;
	ASSERT_VERDICTS(EXACT_UNRESOLVED, EXACT_FAIL);
}

CASE(reports_isolated_outlier_as_unexplained)
{
	SET_TRIALS(SMIS_COUNTED, .window_count = 1, .excess = 500);
	measurement.errata[0] = &erratum;
	ASSERT_VERDICTS(EXACT_UNRESOLVED, EXACT_PASS);
	assert_true(exact_has_isolated_outliers(&measurement, BIT(0)));
	assert_int_equal(exact_get_unexplained_excess(&measurement, 0), 500);
}

CASE(describes_direction_and_size_of_error)
{
	SET_TRIALS(SMIS_COUNTED, .slope_error = 50);
	assert_int_equal(exact_get_symptom(&measurement, 0).effect, EFFECT_EXCESS);
	assert_int_equal(exact_get_symptom(&measurement, 0).error, 50);
	assert_true(exact_has_steady_error(&measurement, 0));
	SET_TRIALS(SMIS_COUNTED, .slope_error = -1);
	assert_int_equal(exact_get_symptom(&measurement, 0).effect, EFFECT_DEFICIT);
	assert_int_equal(exact_get_symptom(&measurement, 0).error, 1);
	SET_TRIALS(SMIS_COUNTED, .window_count = 8, .excess = 70);
	assert_int_equal(exact_get_symptom(&measurement, 0).error, 70);
	assert_false(exact_has_steady_error(&measurement, 0));
}

CASE(distinguishes_faulty_counter_from_erratum_of_event)
{
	SET_TRIALS(SMIS_COUNTED, .slope_error = -100);
	add_trials(1, (struct count_error){ .slope_error = -90 });
	assert_false(exact_differs_from_peers(&measurement, 0));
	SET_TRIALS(SMIS_COUNTED, .slope_error = 1);
	add_trials(1, (struct count_error){ 0 });
	assert_true(exact_differs_from_peers(&measurement, 0));
	SET_TRIALS(SMIS_COUNTED, .slope_error = 900);
	add_trials(1, (struct count_error){ .slope_error = 10 });
	assert_true(exact_differs_from_peers(&measurement, 0));
}
