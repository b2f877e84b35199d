#include "measurement.h"

#include <math.h>

#define RATE_TOLERANCE	     0.05
#define COUNT_TOLERANCE	     0.25
#define COUNT_DEVIATIONS     5
#define LAST_DIGIT_TOLERANCE 2

char *format_row_name(const struct record *record)
{
	GString *name = g_string_new(record_get_text(record, "test"));

	for_each_field(field, record) {
		if (log_get_metric_type(field->key, field->value) != METRIC_TYPE_LABEL)
			continue;
		g_string_append_c(name, ' ');
		g_string_append(name, field->key);
		g_string_append_c(name, '=');
		g_string_append(name, field->value);
	}
	return g_string_free(name, FALSE);
}

static void measurement_free(struct measurement *measurement)
{
	g_free(measurement->name);
	g_free(measurement);
}

static void add_row(GPtrArray *measurements, GHashTable *seen_names, const struct test *test,
		    const struct record *record, bool only_rates)
{
	g_autofree char *row = NULL;

	for_each_field(field, record) {
		struct measurement measurement = { .test = test,
						   .text = field->value,
						   .type = log_get_metric_type(field->key, field->value) };
		bool is_included = measurement.type == METRIC_TYPE_RATE ||
				   (measurement.type == METRIC_TYPE_COUNT && !only_rates);

		if (!is_included || !field_parse_number(field, &measurement.value))
			continue;
		if (!row)
			row = format_row_name(record);
		measurement.name = g_strconcat(row, " ", field->key, NULL);
		if (g_hash_table_contains(seen_names, measurement.name)) {
			g_free(measurement.name);
			continue;
		}
		g_hash_table_add(seen_names, measurement.name);
		g_ptr_array_add(measurements, g_memdup2(&measurement, sizeof(measurement)));
	}
}

GPtrArray *log_get_measurements(const struct log *log, bool only_rates)
{
	GPtrArray *measurements = g_ptr_array_new_with_free_func((GDestroyNotify)measurement_free);
	g_autoptr(GHashTable) seen_names = g_hash_table_new(g_str_hash, g_str_equal);

	for_each_item(struct test, test, log->tests)
		for_each_item(struct record, record, test->records)
			if (record_has_kind(record, LOG_KIND_DATA))
				add_row(measurements, seen_names, test, record, only_rates);
	return measurements;
}

double measurement_get_tolerance(const struct measurement *measurement, double reference)
{
	double magnitude = fmax(fabs(measurement->value), fabs(reference));

	if (measurement->type != METRIC_TYPE_RATE)
		return fmax(COUNT_TOLERANCE * magnitude, COUNT_DEVIATIONS * sqrt(magnitude));

	double decimal_count = strlen(strchr(measurement->text, '.') + 1);

	return RATE_TOLERANCE * magnitude + LAST_DIGIT_TOLERANCE * pow(10, -decimal_count);
}

struct histogram histogram_parse(const struct record *record)
{
	struct histogram histogram = { 0 };
	char *text = (char *)record_get_text(record, "buckets");

	while (histogram.bucket_count < LOG_HISTOGRAM_BUCKETS) {
		guint64 low = g_ascii_strtoull(text, &text, 10);

		if (*text != ':')
			break;
		histogram.low[histogram.bucket_count] = low;
		histogram.count[histogram.bucket_count] = g_ascii_strtoull(text + 1, &text, 10);
		histogram.total += histogram.count[histogram.bucket_count++];
	}
	return histogram;
}

guint64 histogram_get_median(const struct histogram *histogram)
{
	guint64 cumulative_count = 0;

	for (guint i = 0; i < histogram->bucket_count; i++) {
		cumulative_count += histogram->count[i];
		if (cumulative_count > histogram->total / 2)
			return histogram->low[i];
	}
	return 0;
}
