/* Detection of windows whose excess is too large for an erratum. */
#include "measure/exact.h"

#include "case.h"

#define MAX_EXCESS 32

CASE(finds_only_windows_above_the_limit)
{
	static const u64 counts[] = { 1500, 1000 + MAX_EXCESS, 1000, 1000 + MAX_EXCESS + 1, 1001 };
	struct trials trials = { 0 };

	assert_int_equal(trials_find_outliers(&trials, MAX_EXCESS).window_count, 0);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		series_add(&trials.single, counts[i]);
	series_add(&trials.doubled, 2000);
	series_add(&trials.doubled, 12000);

	struct outliers outliers = trials_find_outliers(&trials, MAX_EXCESS);

	assert_int_equal(outliers.window_count, 3);
	assert_int_equal(outliers.excess, 500 + MAX_EXCESS + 1 + 10000);
}

CASE(finds_outliers_after_the_kept_windows)
{
	struct trials trials = { 0 };

	for (u64 window = 0; window < 1000; window++)
		series_add(&trials.single, window % 100 == 99 ? 11000 : 1000);
	assert_int_equal(trials_find_outliers(&trials, MAX_EXCESS).window_count, RECURRING_WINDOWS);
}
