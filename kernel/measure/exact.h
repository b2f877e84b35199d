/* These pure functions summarize and classify one counter's counts in windows of N and 2N iterations. */
#pragma once

#include "lib/bits.h"

#define MIN_CLEAN_WINDOWS 3 /* minimum number of clean windows of each size */
#define MAX_SAVED_WINDOWS 24

/* An excess in fewer windows than this may be due to SMIs or NMIs that were not detected. */
#define RECURRING_WINDOWS 3

/* A series summarizes one counter's counts in the clean windows of one size. */
struct series {
	u64 window_count;
	u64 min_count;
	u64 windows_at_min; /* number of windows that counted `min_count` */
	u64 total;
	u64 saved_counts[MAX_SAVED_WINDOWS]; /* counts of the first windows */
	u64 largest[RECURRING_WINDOWS];	     /* the largest counts, in descending order */
};

struct trials {
	struct series single, doubled;
};

void series_add(struct series *series, u64 count);

/* Returns the count for N iterations. The window's constant overhead cancels in the subtraction. */
static inline s64 trials_get_slope(const struct trials *trials)
{
	return (s64)(trials->doubled.min_count - trials->single.min_count);
}

static inline u64 trials_count_windows(const struct trials *trials)
{
	return trials->single.window_count + trials->doubled.window_count;
}

/* Returns the number of windows whose count exceeds the minimum for their size. */
u64 trials_count_above_min(const struct trials *trials);

/* Returns the total number of events by which those windows exceed the minimum. */
u64 trials_get_excess(const struct trials *trials);

/* An outlier is a window whose count exceeds the minimum for its size by more than `max_excess`. */
struct outliers {
	u64 window_count; /* This saturates at RECURRING_WINDOWS for each size. */
	u64 excess;	  /* total excess of the outliers, in events */
};

struct outliers trials_find_outliers(const struct trials *trials, u64 max_excess);

enum count_class {
	COUNT_EXACT,	       /* Every window matches the declared count. */
	COUNT_RARE_EXCESS,     /* Fewer than RECURRING_WINDOWS windows have an excess. */
	COUNT_SPORADIC_EXCESS, /* At most half of the windows have an excess. */
	COUNT_FREQUENT_EXCESS, /* The slope is correct, but most windows have an excess. */
	COUNT_WRONG_SLOPE,     /* The slope differs from the declared count. */
	COUNT_DEFICIT,	       /* A window is below the declared count, which no disturbance causes. */
	COUNT_UNMEASURED       /* A size has fewer than MIN_CLEAN_WINDOWS clean windows. */
};

/* Classifies `trials`, given that N iterations contain `events` events. */
enum count_class trials_classify(const struct trials *trials, u64 events);
