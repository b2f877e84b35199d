/* Logs the metrics of a test, with one set of lines for each CPU group. */
#include "harness/result.h"
#include "log/log.h"
#include "log/report.h"

struct group_metrics {
	const struct test_case *test;
	struct cpuset cpus;
	bool has_cpus_field;
	struct metrics data;
};

static struct text *begin_metric_line(const struct group_metrics *group, const char *kind)
{
	struct text *line = log_begin(LOG_PREFIX("%s") " test=%s", kind, group->test->name);

	if (group->has_cpus_field)
		text_add_cpus(line, &group->cpus);
	return line;
}

static void add_metric(struct text *line, const struct metric *metric)
{
	if (metric->kind == METRIC_STRING) {
		text_add_field(line, metric->key, (const char *)metric->value);
		return;
	}
	text_add(line, " %s=", metric->key);
	if (metric->kind == METRIC_RATIO)
		text_add_ratio(line, metric->value, metric->weight, LOG_RATE_DECIMALS);
	else if (metric->kind == METRIC_MEAN)
		text_add(line, "%lu", (metric->value + metric->weight / 2) / metric->weight);
	else
		text_add(line, metric->kind == METRIC_BITS ? "0x%lx" : "%lu", metric->value);
}

static void report_row(const struct group_metrics *group, unsigned row)
{
	const struct metrics *data = &group->data;
	struct text *line = begin_metric_line(group, LOG_KIND_DATA);

	if (row)
		text_add_field(line, "case", data->rows[row]);

	size_t prefix_length = line->length;

	for (unsigned i = 0; i < data->item_count; i++)
		if (data->items[i].row == row)
			add_metric(line, &data->items[i]);
	if (line->length > prefix_length)
		log_end();
}

static void report_histogram(const struct group_metrics *group, const struct named_histogram *entry)
{
	struct text *line = begin_metric_line(group, LOG_KIND_HISTOGRAM);
	const char *separator = "";

	text_add(line, " name=%s unit=%s buckets=\"", entry->name, entry->unit);
	for (unsigned i = 0; i < ARRAY_SIZE(entry->histogram.bucket); i++) {
		if (entry->histogram.bucket[i]) {
			text_add(line, "%s%lu:%lu", separator, i ? BIT(i - 1) : 0,
				 entry->histogram.bucket[i]);
			separator = " ";
		}
	}
	text_add(line, "\"");
	log_end();
}

static void report_erratum(const struct group_metrics *group, enum erratum_id id,
			   const struct cpu_info *cpu_info)
{
	static const char *const match_names[] = { [ERRATUM_UNLISTED] = "no",
						   [ERRATUM_FIXED_BY_MICROCODE] = "fixed",
						   [ERRATUM_SAME_GENERATION] = "generation",
						   [ERRATUM_LISTED] = "yes" };
	const struct exposure *exposure = &group->data.errata[id];
	const char *status = !exposure->exposure  ? "not-exercised"
			     : exposure->symptoms ? "observed"
						  : "not-observed";
	struct text *line =
		log_begin(LOG_PREFIX(LOG_KIND_ERRATUM) " test=%s id=%s", group->test->name, errata[id].id);

	text_add_cpus(line, &group->cpus);
	text_add(line, " status=%s listed=%s symptoms=%lu exposure=%lu", status,
		 match_names[erratum_match_cpu(id, cpu_info)], exposure->symptoms, exposure->exposure);
	text_add_field(line, "unit", exposure->unit);
	if (erratum_get_vendor_id(id, cpu_info))
		text_add_field(line, "vendor_id", erratum_get_vendor_id(id, cpu_info));
	log_end();
}

static void report_dropped_data(const struct group_metrics *group)
{
	TEXT(text, 256);

	if (!group->data.dropped_count)
		return;
	text_add(
		&text,
		"%lu observations were dropped: a test is limited to %u cases with names of %u characters, %u values and %u histograms",
		group->data.dropped_count, MAX_ROWS - 1, ROW_NAME_SIZE - 1, MAX_METRICS, MAX_HISTOGRAMS);
	log_warning(group->test->name, &group->cpus, text.data);
}

void report_data(const struct runner *runner, const struct test_case *test)
{
	static struct group_metrics group;

	group.test = test;
	group.has_cpus_field = runner->cpu_groups && runner->cpu_groups->next;

	for_each_cpu_group(cpu_group, runner) {
		group.cpus = cpu_group->cpus;
		cpuset_intersect(&group.cpus, &runner->online_cpus);
		metrics_clear(&group.data);
		for_each_cpu(cpu, &group.cpus)
			metrics_merge(&group.data, &get_cpu_test(cpu)->result->metrics);

		for (unsigned row = 0; row < group.data.row_count; row++)
			report_row(&group, row);
		for (unsigned i = 0; i < group.data.histogram_count; i++)
			report_histogram(&group, &group.data.histograms[i]);
		for (enum erratum_id id = 0; id < ERRATUM_COUNT; id++)
			if (group.data.errata[id].unit)
				report_erratum(&group, id, &cpu_group->pmu->cpu_info);
		report_dropped_data(&group);
	}
}
