#include "measure/exact_symptom.h"

#include "lib/bound.h"

#define PEER_ERROR_FACTOR 8
#define PEER_ERROR_OFFSET 64
ESTIMATED_BOUND(
	erratum_peer_error, NO_GROSS_LIMIT,
	"At most 8 times the error of another counter of the event, plus 64: an erratum of an event is "
	"assumed to affect its counters alike");

static u64 get_deficit(const struct series *series, u64 expected)
{
	return series->window_count && series->min_count < expected ? expected - series->min_count : 0;
}

/* Returns the excess over the minimum that RECURRING_WINDOWS windows reach. */
static u64 get_recurring_excess(const struct series *series)
{
	return max_u64(series->largest[RECURRING_WINDOWS - 1], series->min_count) - series->min_count;
}

/* Sets the effect and the size of `symptom` for N iterations, which contain symptom->total events. */
static void set_error(struct symptom *symptom, const struct trials *trials)
{
	u64 expected = symptom->total;
	s64 slope_error = trials_get_slope(trials) - (s64)expected;
	enum count_class count_class = trials_classify(trials, expected);

	if (count_class == COUNT_UNMEASURED)
		return;
	if (count_class == COUNT_DEFICIT) {
		symptom->effect = EFFECT_DEFICIT;
		symptom->error = max_u64(get_deficit(&trials->single, expected),
					 div_round_up(get_deficit(&trials->doubled, 2 * expected), 2));
	} else if (slope_error < 0) {
		symptom->effect = EFFECT_DEFICIT;
		symptom->error = -slope_error;
	} else {
		symptom->effect = EFFECT_EXCESS;
		symptom->error = slope_error + max_u64(get_recurring_excess(&trials->single),
						       get_recurring_excess(&trials->doubled) / 2);
	}
}

struct symptom exact_get_symptom(const struct exact_measurement *measurement, unsigned counter)
{
	const struct workload_run *run = &measurement->run;
	u64 far_transfers = run->iterations * run->workload->events_per_iteration[EV_FAR];
	struct symptom symptom = {
		.field = FIELD_COUNT,
		.counters = BIT(counter),
		.select = measurement->config->select[counter],
		.conditions = far_transfers ? WHEN_FAR_TRANSFER : 0,
		.total = exact_get_expected_events(measurement, counter),
		.trigger_count = far_transfers,
	};

	if (symptom.total)
		set_error(&symptom, &measurement->trials[counter]);
	return symptom;
}

static u64 count_saved_pairs(const struct trials *trials)
{
	return min_u64(min_u64(trials->single.window_count, trials->doubled.window_count), MAX_SAVED_WINDOWS);
}

/* Returns the number of saved window pairs whose difference is not the declared count. */
static u64 count_wrong_pairs(const struct exact_measurement *measurement, unsigned counter)
{
	const struct trials *trials = &measurement->trials[counter];
	u64 expected = exact_get_expected_events(measurement, counter), wrong_count = 0;

	for (u64 i = 0; i < count_saved_pairs(trials); i++)
		wrong_count += trials->doubled.saved_counts[i] - trials->single.saved_counts[i] != expected;
	return wrong_count;
}

static u64 get_peers_of_same_kind(const struct exact_measurement *measurement, unsigned counter)
{
	return exact_get_peer_counters(measurement, counter) &
	       (counter < FIXED(0) ? GENERAL_COUNTERS : FIXED_COUNTERS);
}

bool exact_differs_from_peers(const struct exact_measurement *measurement, unsigned counter)
{
	u64 pair_count = count_saved_pairs(&measurement->trials[counter]);
	u64 wrong_count = count_wrong_pairs(measurement, counter);
	u64 error = exact_get_symptom(measurement, counter).error;

	for_each_counter(peer, get_peers_of_same_kind(measurement, counter)) {
		if (wrong_count > 2 * count_wrong_pairs(measurement, peer) + pair_count / 3)
			return true;
		if (2 * wrong_count > pair_count &&
		    error > PEER_ERROR_FACTOR * exact_get_symptom(measurement, peer).error +
				    PEER_ERROR_OFFSET)
			return true;
	}
	return false;
}

bool exact_has_steady_error(const struct exact_measurement *measurement, unsigned counter)
{
	const struct trials *trials = &measurement->trials[counter];
	enum count_class count_class =
		trials_classify(trials, exact_get_expected_events(measurement, counter));

	for_each_counter(peer, get_peers_of_same_kind(measurement, counter))
		if (count_wrong_pairs(measurement, peer) < count_wrong_pairs(measurement, counter))
			return false;
	return count_class == COUNT_DEFICIT ||
	       (count_class == COUNT_WRONG_SLOPE && !trials_count_above_min(trials));
}
