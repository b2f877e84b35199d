#include "measure/exact_verdict.h"

#include "lib/bound.h"

/* An erratum triggers at most once in this number of events. A higher rate would affect most windows. */
#define MIN_ERRATUM_INTERVAL (3 * EXACT_WINDOW_EVENTS)
ESTIMATED_BOUND(
	erratum_interval, NO_GROSS_LIMIT,
	"At most one sporadic overcount in 300,000 events: AMD documents no rate, and a higher one would affect most windows");

u64 exact_get_expected_events(const struct exact_measurement *measurement, unsigned counter)
{
	const struct workload_run *run = &measurement->run;

	if (!(measurement->config->select[counter] & get_ring_flag(run->ring)))
		return 0;
	return run->iterations * run->workload->events_per_iteration[measurement->config->event[counter]];
}

u64 exact_get_covered_events(const struct exact_measurement *measurement, unsigned counter)
{
	const struct trials *trials = &measurement->trials[counter];

	return exact_get_expected_events(measurement, counter) *
	       (trials->single.window_count + 2 * trials->doubled.window_count);
}

static enum count_class classify_counter(const struct exact_measurement *measurement, unsigned counter)
{
	return trials_classify(&measurement->trials[counter],
			       exact_get_expected_events(measurement, counter));
}

static bool has_all_windows(const struct exact_measurement *measurement, unsigned counter)
{
	return measurement->trials[counter].doubled.window_count == measurement->pair_count;
}

u64 exact_get_peer_counters(const struct exact_measurement *measurement, unsigned counter)
{
	u64 peers = 0;

	for_each_counter(peer, measurement->measured_counters & ~BIT(counter))
		if (measurement->config->select[peer] == measurement->config->select[counter])
			peers |= BIT(peer);
	return peers;
}
/*
 * Returns the windows whose excess is too large for the erratum of `counter`, or none if it has no erratum.
 */
static struct outliers find_outliers(const struct exact_measurement *measurement, unsigned counter)
{
	const struct erratum *erratum = measurement->errata[counter];

	return erratum ? trials_find_outliers(&measurement->trials[counter], erratum->max_excess)
		       : (struct outliers){ 0 };
}

bool exact_has_isolated_outliers(const struct exact_measurement *measurement, u64 counters)
{
	for_each_counter(counter, counters) {
		u64 window_count = find_outliers(measurement, counter).window_count;

		if (window_count && window_count < RECURRING_WINDOWS)
			return true;
	}
	return false;
}

/* Returns true if the rate and the size of the excess of `counter` are within its erratum's limits. */
static bool is_within_erratum_limits(const struct exact_measurement *measurement, unsigned counter)
{
	const struct erratum *erratum = measurement->errata[counter];

	if (!erratum || find_outliers(measurement, counter).window_count >= RECURRING_WINDOWS)
		return false;
	return erratum->triggers_on_enable ||
	       trials_count_above_min(&measurement->trials[counter]) * MIN_ERRATUM_INTERVAL <=
		       exact_get_covered_events(measurement, counter);
}

/* Returns true if windows with an SMI were discarded, or another counter of the same event had no excess. */
static bool is_free_of_smis(const struct exact_measurement *measurement, unsigned counter)
{
	for_each_counter(peer, exact_get_peer_counters(measurement, counter))
		if (classify_counter(measurement, peer) == COUNT_EXACT)
			return true;
	return measurement->smi_detection != SMIS_UNDETECTED;
}

/* Returns true if the erratum of `counter` explains every window with an excess. */
static bool is_explained_by_erratum(const struct exact_measurement *measurement, unsigned counter)
{
	return classify_counter(measurement, counter) <= COUNT_SPORADIC_EXCESS &&
	       is_within_erratum_limits(measurement, counter) &&
	       !find_outliers(measurement, counter).window_count && is_free_of_smis(measurement, counter);
}

enum exact_verdict exact_decide_first_trial(const struct exact_measurement *measurement, unsigned counter)
{
	enum count_class count_class = classify_counter(measurement, counter);

	if (has_all_windows(measurement, counter) &&
	    (count_class == COUNT_EXACT || is_explained_by_erratum(measurement, counter)))
		return EXACT_PASS;
	return count_class == COUNT_DEFICIT ? EXACT_FAIL : EXACT_UNRESOLVED;
}

/*
 * Returns true if another counter of the same event was much more accurate in the same windows. A disturbance
 * affects all counters equally, so it cannot cause that difference.
 */
static bool has_more_accurate_peer(const struct exact_measurement *measurement, unsigned counter)
{
	const struct trials *trials = &measurement->trials[counter];
	u64 margin = trials_count_windows(trials) / 3 /
		     (measurement->has_short_windows ? EXACT_SHORT_WINDOW_DIVISOR : 1);

	for_each_counter(peer, exact_get_peer_counters(measurement, counter)) {
		enum count_class peer_class = classify_counter(measurement, peer);

		if (peer_class > COUNT_FREQUENT_EXCESS)
			continue;
		if (classify_counter(measurement, counter) == COUNT_WRONG_SLOPE &&
		    peer_class < COUNT_FREQUENT_EXCESS)
			return true;
		if (trials_count_above_min(trials) >=
		    2 * trials_count_above_min(&measurement->trials[peer]) + margin)
			return true;
	}
	return false;
}

static bool is_counter_faulty(const struct exact_measurement *measurement, unsigned counter)
{
	bool is_proven_clean = measurement->smi_detection == SMIS_COUNTED && !measurement->is_guest;
	const struct trials *trials = &measurement->trials[counter];
	enum count_class count_class = classify_counter(measurement, counter);

	if (count_class <= COUNT_RARE_EXCESS ||
	    (count_class == COUNT_SPORADIC_EXCESS && is_within_erratum_limits(measurement, counter)))
		return false;
	/* An erratum that stays within its rate can still affect most windows, if they are long. */
	if (count_class == COUNT_FREQUENT_EXCESS && is_within_erratum_limits(measurement, counter) &&
	    !measurement->errata[counter]->triggers_on_enable)
		return false;
	if (is_proven_clean || has_more_accurate_peer(measurement, counter))
		return true;
	if (measurement->smi_detection == SMIS_INFERRED &&
	    find_outliers(measurement, counter).window_count >= RECURRING_WINDOWS)
		return true;

	/* No disturbance adds the same count to 7/8 of the short windows. */
	return count_class == COUNT_WRONG_SLOPE && measurement->has_short_windows &&
	       8 * trials_count_above_min(trials) <= trials_count_windows(trials);
}

enum exact_verdict exact_decide_retrial(const struct exact_measurement *measurement, unsigned counter)
{
	enum count_class count_class = classify_counter(measurement, counter);

	if (count_class == COUNT_DEFICIT)
		return EXACT_FAIL;

	/* If the trials stopped early, an erratum may have affected all of the few windows. */
	if (!has_all_windows(measurement, counter))
		return EXACT_UNRESOLVED;
	if (is_counter_faulty(measurement, counter))
		return EXACT_FAIL;
	return count_class <= COUNT_FREQUENT_EXCESS ? EXACT_PASS : EXACT_UNRESOLVED;
}

struct count_mismatch exact_get_mismatch(const struct exact_measurement *measurement, unsigned counter)
{
	const struct trials *trials = &measurement->trials[counter];
	bool has_deficit = classify_counter(measurement, counter) == COUNT_DEFICIT;
	u64 expected = exact_get_expected_events(measurement, counter);
	u64 covered = exact_get_covered_events(measurement, counter);
	s64 slope = trials_get_slope(trials);

	if (trials->single.min_count < expected || (!has_deficit && slope < 0))
		return (struct count_mismatch){ expected, trials->single.min_count };
	if (has_deficit)
		return (struct count_mismatch){ 2 * expected, trials->doubled.min_count };
	if ((u64)slope == expected)
		return (struct count_mismatch){ covered, covered + trials_get_excess(trials) };
	return (struct count_mismatch){ expected, slope };
}

u64 exact_get_unexplained_excess(const struct exact_measurement *measurement, unsigned counter)
{
	if (is_within_erratum_limits(measurement, counter) && is_free_of_smis(measurement, counter))
		return find_outliers(measurement, counter).excess;
	return measurement->errata[counter] ? trials_get_excess(&measurement->trials[counter]) : 0;
}
