#include "measure/exact.h"

static void update_largest_counts(struct series *series, u64 count)
{
	for (size_t i = 0; i < ARRAY_SIZE(series->largest); i++) {
		u64 displaced = min_u64(series->largest[i], count);

		series->largest[i] = max_u64(series->largest[i], count);
		count = displaced;
	}
}

void series_add(struct series *series, u64 count)
{
	if (!series->window_count || count < series->min_count) {
		series->min_count = count;
		series->windows_at_min = 0;
	}
	series->windows_at_min += count == series->min_count;
	series->total += count;
	if (series->window_count < MAX_SAVED_WINDOWS)
		series->saved_counts[series->window_count] = count;
	update_largest_counts(series, count);
	series->window_count++;
}

u64 trials_count_above_min(const struct trials *trials)
{
	return trials_count_windows(trials) - trials->single.windows_at_min - trials->doubled.windows_at_min;
}

static u64 series_get_excess(const struct series *series)
{
	return series->total - series->window_count * series->min_count;
}

u64 trials_get_excess(const struct trials *trials)
{
	return series_get_excess(&trials->single) + series_get_excess(&trials->doubled);
}

static void add_outliers(struct outliers *outliers, const struct series *series, u64 max_excess)
{
	for (size_t i = 0; i < ARRAY_SIZE(series->largest); i++) {
		if (series->largest[i] > series->min_count + max_excess) {
			outliers->window_count++;
			outliers->excess += series->largest[i] - series->min_count;
		}
	}
}

struct outliers trials_find_outliers(const struct trials *trials, u64 max_excess)
{
	struct outliers outliers = { 0 };

	add_outliers(&outliers, &trials->single, max_excess);
	add_outliers(&outliers, &trials->doubled, max_excess);
	return outliers;
}

enum count_class trials_classify(const struct trials *trials, u64 events)
{
	const struct series *single = &trials->single, *doubled = &trials->doubled;
	u64 windows_above_min = trials_count_above_min(trials);

	if ((single->window_count && single->min_count < events) ||
	    (doubled->window_count && doubled->min_count < 2 * events))
		return COUNT_DEFICIT;
	if (single->window_count < MIN_CLEAN_WINDOWS || doubled->window_count < MIN_CLEAN_WINDOWS)
		return COUNT_UNMEASURED;
	if (trials_get_slope(trials) != (s64)events)
		return COUNT_WRONG_SLOPE;
	if (windows_above_min == 0)
		return COUNT_EXACT;
	if (windows_above_min < RECURRING_WINDOWS)
		return COUNT_RARE_EXCESS;
	return 2 * windows_above_min <= trials_count_windows(trials) ? COUNT_SPORADIC_EXCESS
								     : COUNT_FREQUENT_EXCESS;
}
