/* These functions record a test's metrics, and merge those of several CPUs. */
#include "harness/result.h"

void metrics_clear(struct metrics *metrics)
{
	metrics->rows[0][0] = '\0';
	metrics->row_count = 1;
	metrics->row = metrics->item_count = metrics->histogram_count = 0;
	metrics->dropped_count = 0;
	memset(metrics->errata, 0, sizeof(metrics->errata));
}

/* Returns the index of the row `name`, or MAX_ROWS if it is new and the table is full. */
static unsigned find_or_add_row(struct metrics *metrics, const char *name)
{
	unsigned row = 0;

	while (row < metrics->row_count && !string_equals(metrics->rows[row], name))
		row++;
	if (row == metrics->row_count && row < MAX_ROWS)
		span_copy(metrics->rows[metrics->row_count++], sizeof(metrics->rows[0]),
			  span_from_string(name));
	return row;
}

static void merge_metric(struct metric *destination, const struct metric *source)
{
	switch (destination->kind) {
	case METRIC_MEAN:
	case METRIC_SUM:
	case METRIC_RATIO:
		destination->value += source->value;
		destination->weight += source->weight;
		break;
	case METRIC_MIN:
		destination->value = min_u64(destination->value, source->value);
		break;
	case METRIC_MAX:
		destination->value = max_u64(destination->value, source->value);
		break;
	case METRIC_BITS:
		destination->value |= source->value;
		break;
	case METRIC_STRING:
		break;
	}
}

static void add_metric(struct metrics *metrics, struct metric metric)
{
	for (unsigned i = 0; i < metrics->item_count; i++) {
		if (metrics->items[i].row == metric.row && string_equals(metrics->items[i].key, metric.key)) {
			merge_metric(&metrics->items[i], &metric);
			return;
		}
	}
	if (metric.row < MAX_ROWS && metrics->item_count < ARRAY_SIZE(metrics->items))
		metrics->items[metrics->item_count++] = metric;
	else
		metrics->dropped_count++;
}

static void add_histogram(struct metrics *metrics, const struct named_histogram *source)
{
	struct named_histogram *destination = metrics->histograms;

	while (destination < metrics->histograms + metrics->histogram_count &&
	       !string_equals(destination->name, source->name))
		destination++;
	if (destination < metrics->histograms + metrics->histogram_count)
		for (size_t i = 0; i < ARRAY_SIZE(destination->histogram.bucket); i++)
			destination->histogram.bucket[i] += source->histogram.bucket[i];
	else if (metrics->histogram_count < ARRAY_SIZE(metrics->histograms))
		metrics->histograms[metrics->histogram_count++] = *source;
	else
		metrics->dropped_count++;
}

void metrics_add_exposure(struct metrics *metrics, enum erratum_id id, struct exposure increment)
{
	struct exposure *total = &metrics->errata[id];

	total->symptoms += increment.symptoms;
	total->exposure += increment.exposure;
	if (!total->unit || increment.exposure)
		total->unit = increment.unit ?: "none";
}

void metrics_merge(struct metrics *destination, const struct metrics *source)
{
	for (unsigned i = 0; i < source->item_count; i++) {
		struct metric metric = source->items[i];

		metric.row = find_or_add_row(destination, source->rows[metric.row]);
		add_metric(destination, metric);
	}
	for (unsigned i = 0; i < source->histogram_count; i++)
		add_histogram(destination, &source->histograms[i]);
	for (enum erratum_id id = 0; id < ERRATUM_COUNT; id++)
		if (source->errata[id].unit)
			metrics_add_exposure(destination, id, source->errata[id]);
	destination->dropped_count += source->dropped_count;
}

static void record_metric(struct test *t, const char *key, enum metric_kind kind, u64 value, u64 weight)
{
	struct metrics *metrics = &t->result->metrics;

	add_metric(metrics, (struct metric){ key, metrics->row, kind, value, weight });
	if (t->test_case->measurement_only)
		set_outcome(t, OUTCOME_PASS, "");
}

void select_metric_row(struct test *t, const char *format, ...)
{
	struct metrics *metrics = &t->result->metrics;
	TEXT(name, sizeof(metrics->rows[0]));
	va_list arguments;

	va_start(arguments, format);
	text_vadd(&name, format, arguments);
	va_end(arguments);

	/* A truncated name could equal that of another row, and merge their values. */
	metrics->row = name.truncated ? MAX_ROWS : find_or_add_row(metrics, name.data);
}

void record_mean(struct test *t, const char *key, u64 value)
{
	record_metric(t, key, METRIC_MEAN, value, 1);
}

void record_sum(struct test *t, const char *key, u64 value)
{
	record_metric(t, key, METRIC_SUM, value, 0);
}

void record_min(struct test *t, const char *key, u64 value)
{
	record_metric(t, key, METRIC_MIN, value, 0);
}

void record_max(struct test *t, const char *key, u64 value)
{
	record_metric(t, key, METRIC_MAX, value, 0);
}

void record_bits(struct test *t, const char *key, u64 value)
{
	record_metric(t, key, METRIC_BITS, value, 0);
}

void record_ratio(struct test *t, const char *key, u64 numerator, u64 denominator)
{
	record_metric(t, key, METRIC_RATIO, numerator, denominator);
}

void record_string(struct test *t, const char *key, const char *value)
{
	record_metric(t, key, METRIC_STRING, (u64)value, 0);
}

void record_histogram(struct test *t, const char *name, const char *unit, const struct histogram *histogram)
{
	add_histogram(&t->result->metrics, &(struct named_histogram){ name, unit, *histogram });
}
