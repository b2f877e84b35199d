/*
 * This file runs the trials of an exact count and reports their verdicts. All counters first run together. A
 * counter that disagrees with the workload's declared counts is retried with more windows and with a counter
 * that detects SMIs. If it is still unresolved, it is retried with windows that are too short to be disturbed
 * often.
 */
#include "harness/erratum.h"
#include "harness/measurement.h"
#include "measure/exact_symptom.h"

#define RETRIAL_PAIRS 24

/* This number of window pairs decides whether an excess that is too large for an erratum recurs. */
#define OUTLIER_PAIRS (8 * RETRIAL_PAIRS)

struct exact_check {
	struct test *t;
	const char *name;
	struct exact_measurement measurement;
};

/* Returns the counters whose event has a declared count. That excludes the upper half of a merged pair. */
static u64 get_checked_counters(const struct counter_config *config)
{
	u64 counters = 0;

	for_each_counter(counter, config->counters)
		if (config->event[counter] < EV_KNOWN_COUNT)
			counters |= BIT(counter);
	return counters;
}

/* Adds the saved counts of `series` to the failure detail, run-length encoded as COUNT*REPETITIONS. */
static void add_series_detail(struct test *t, const char *key, const struct series *series)
{
	u64 saved_count = min_u64(series->window_count, MAX_SAVED_WINDOWS);
	TEXT(list, 12 * MAX_SAVED_WINDOWS);

	for (u64 i = 0, length; i < saved_count; i += length) {
		for (length = 1;
		     i + length < saved_count && series->saved_counts[i + length] == series->saved_counts[i];)
			length++;
		text_add(&list, "%s%lu", i ? "," : "", series->saved_counts[i]);
		if (length > 1)
			text_add(&list, "*%lu", length);
	}
	add_failure_detail(t, "%s=%s", key, list.length ? list.data : "none");
}

static void report_pass(const struct exact_check *check, unsigned counter)
{
	struct test *t = check->t;
	const struct exact_measurement *measurement = &check->measurement;
	const struct erratum *erratum = measurement->errata[counter];
	u64 expected = exact_get_expected_events(measurement, counter);
	u64 excess = trials_get_excess(&measurement->trials[counter]);
	u64 unexplained = exact_get_unexplained_excess(measurement, counter);

	clear_check_context(t);
	expect_equal(t, check->name, trials_get_slope(&measurement->trials[counter]), expected);
	if (expected)
		record_min(t, "events", exact_get_covered_events(measurement, counter));
	record_sum(t, "excess", excess - unexplained);
	if (erratum && excess > unexplained)
		record_string(t, "erratum", erratum->id);
	if (unexplained)
		record_sum(t, "unexplained_excess", unexplained);
}

static void report_failure(const struct exact_check *check, unsigned counter)
{
	struct test *t = check->t;
	const struct exact_measurement *measurement = &check->measurement;
	struct count_mismatch mismatch = exact_get_mismatch(measurement, counter);

	set_config_context(t, measurement->config, counter);
	append_check_context(t, "ring=%u", measurement->run.ring);
	add_failure_detail(t, "workload=%s iterations=%lu", measurement->run.workload->name,
			   measurement->run.iterations);
	add_series_detail(t, "trials_n", &measurement->trials[counter].single);
	add_series_detail(t, "trials_2n", &measurement->trials[counter].doubled);
	expect_equal(t, check->name, mismatch.observed, mismatch.expected);
}

/* Returns the erratum that explains the error of `counter`, or NULL. */
static const struct erratum *find_explanation(const struct exact_check *check, unsigned counter)
{
	struct symptom symptom = exact_get_symptom(&check->measurement, counter);

	return find_symptom_erratum(check->t, &symptom);
}

/* Reports an error that `erratum` explains. It is KNOWN, unless only a part of the windows has an excess. */
static void report_explained(const struct exact_check *check, unsigned counter, const struct erratum *erratum)
{
	struct test *t = check->t;
	const struct trials *trials = &check->measurement.trials[counter];
	struct symptom symptom = exact_get_symptom(&check->measurement, counter);

	if (trials_classify(trials, symptom.total) <= COUNT_FREQUENT_EXCESS) {
		report_pass(check, counter);
		record_string(t, "erratum", erratum->id);
	} else {
		report_known_symptom(t, &symptom);
	}
}

/* Reports the verdict of `decide` for each of `counters`. Returns the counters that are unresolved. */
static u64 report_verdicts(const struct exact_check *check, u64 counters,
			   enum exact_verdict (*decide)(const struct exact_measurement *, unsigned counter))
{
	u64 unresolved = 0;

	for_each_counter(counter, counters) {
		enum exact_verdict verdict = decide(&check->measurement, counter);
		const struct erratum *erratum =
			verdict == EXACT_PASS ? NULL : find_explanation(check, counter);

		/* The first trials have too few windows to compare counters whose errors vary. */
		if (erratum && decide == exact_decide_first_trial)
			verdict = exact_has_steady_error(&check->measurement, counter) &&
						  !exact_differs_from_peers(&check->measurement, counter)
					  ? EXACT_FAIL
					  : EXACT_UNRESOLVED;

		if (verdict == EXACT_PASS)
			report_pass(check, counter);
		else if (verdict == EXACT_UNRESOLVED)
			unresolved |= BIT(counter);
		else if (erratum && !exact_differs_from_peers(&check->measurement, counter))
			report_explained(check, counter, erratum);
		else
			report_failure(check, counter);
	}
	return unresolved;
}

/* Runs the trials on all the configured counters except `freed_counters`. */
static void run_trials(struct exact_check *check, u64 freed_counters)
{
	struct exact_measurement *measurement = &check->measurement;
	struct counter_config config = *measurement->config;

	config.counters &= ~freed_counters;
	measurement->measured_counters = config.counters;
	measurement->smi_detection = count_trials(check->t->pmu, &config, &measurement->run,
						  measurement->pair_count, measurement->trials);
}

/* Retries `counters`, with `freed_counters` left for SMI detection. Returns those still unresolved. */
static u64 run_retrial(struct exact_check *check, u64 counters, u64 freed_counters)
{
	struct exact_measurement *measurement = &check->measurement;

	counters &= ~freed_counters;
	run_trials(check, freed_counters);
	if (measurement->pair_count < OUTLIER_PAIRS && exact_has_isolated_outliers(measurement, counters)) {
		measurement->pair_count = OUTLIER_PAIRS;
		run_trials(check, freed_counters);
	}
	return report_verdicts(check, counters, exact_decide_retrial);
}

/* Retries `counters`, in two groups if SMI detection needs a counter. Returns those still unresolved. */
static u64 retry_counters(struct exact_check *check, u64 counters)
{
	const struct pmu *pmu = check->t->pmu;
	u64 configured = check->measurement.config->counters;
	u64 smi_counters = get_event_counters(pmu, get_smi_detection_event(pmu));

	if (pmu->smi_count || !smi_counters || smi_counters & ~configured || count_bits(configured) == 1 ||
	    pmu->cpu_info.hypervisor)
		return run_retrial(check, counters, 0);

	/* The most distant counter is freed, because an adjacent counter may be the cause of the error. */
	unsigned first = find_first_bit(configured), last = find_last_bit(configured);
	u64 lower = counters & make_low_mask((first + last + 1) / 2), upper = counters & ~lower;
	u64 unresolved = lower ? run_retrial(check, lower, BIT(last)) : 0;

	return unresolved | (upper ? run_retrial(check, upper, BIT(first)) : 0);
}

/* Chooses the iterations per window from the rarest event, and the number of pairs from the effort. */
static void choose_trial_sizes(struct exact_check *check)
{
	struct exact_measurement *measurement = &check->measurement;
	u64 min_events = UINT64_MAX;

	measurement->run.iterations = 1;
	for_each_counter(counter, get_checked_counters(measurement->config)) {
		u64 events = exact_get_expected_events(measurement, counter);

		if (events && events < min_events)
			min_events = events;
	}

	u64 total_events =
		max_u64(select_by_effort(check->t, 1000000, 1000000000), check->t->options->iterations);

	measurement->run.iterations =
		div_round_up(EXACT_WINDOW_EVENTS, min_events == UINT64_MAX ? 10 : min_events);
	measurement->pair_count = div_round_up(total_events, 3 * EXACT_WINDOW_EVENTS);
}

void expect_exact(struct test *t, const char *check_name, const struct counter_config *config,
		  const struct workload_run *run)
{
	const struct cpu_info *cpu_info = &t->pmu->cpu_info;
	struct exact_check check = { t,
				     check_name,
				     { .config = config, .run = *run, .is_guest = cpu_info->hypervisor } };
	struct exact_measurement *measurement = &check.measurement;
	u64 counters = get_checked_counters(config);

	for_each_counter(counter, counters)
		measurement->errata[counter] =
			erratum_find_sporadic_excess(t->pmu, config->select[counter], counter);
	choose_trial_sizes(&check);
	run_trials(&check, 0);

	u64 unresolved = report_verdicts(&check, counters, exact_decide_first_trial);

	measurement->pair_count = max_u64(measurement->pair_count, RETRIAL_PAIRS);
	if (unresolved)
		unresolved = retry_counters(&check, unresolved);

	measurement->has_short_windows = true;
	measurement->pair_count *= EXACT_SHORT_WINDOW_DIVISOR;
	measurement->run.iterations = div_round_up(measurement->run.iterations, EXACT_SHORT_WINDOW_DIVISOR);
	if (unresolved)
		unresolved = retry_counters(&check, unresolved);
	if (unresolved)
		mark_inconclusive(
			t,
			"SMIs, NMIs or the host disturbed %u of %u counters, up to the limit of %lu pairs of short windows or %u attempts at one window",
			count_bits(unresolved), count_bits(counters), measurement->pair_count,
			MAX_RUN_ATTEMPTS);
	clear_check_context(t);
}
