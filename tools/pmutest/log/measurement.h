/* Parses the measurements in a log's `data` and `histogram` lines. */
#pragma once

#include "log.h"

struct measurement {
	char *name; /* test, row labels and key; identifies the measurement across logs */
	const struct test *test;
	const char *text;
	double value;
	enum metric_type type;
};

/*
 * Returns the rates of `log` and, unless `only_rates`, its counts, in log order. If a name repeats, as in a
 * soak, only its first measurement is returned.
 */
GPtrArray *log_get_measurements(const struct log *log, bool only_rates);

/*
 * Returns the largest difference between `measurement` and `reference` that is attributed to noise.
 * docs/reports.md gives the rule.
 */
double measurement_get_tolerance(const struct measurement *measurement, double reference);

struct histogram {
	guint bucket_count;
	guint64 low[LOG_HISTOGRAM_BUCKETS], count[LOG_HISTOGRAM_BUCKETS];
	guint64 total;
};

struct histogram histogram_parse(const struct record *record);

/* Returns the lower bound of the bucket that contains the median. */
guint64 histogram_get_median(const struct histogram *histogram);

/* Returns the test's name and the labels of `record`, such as "test case=NAME cpus=0-3". */
char *format_row_name(const struct record *record);
