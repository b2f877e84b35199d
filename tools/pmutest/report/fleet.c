#include "fleet.h"

#include <math.h>

#include "describe.h"
#include "log/measurement.h"

#define RESULT_ABSENT RESULT_COUNT

/*
 * A rate is an outlier beyond this many median absolute deviations, which is six standard deviations of a
 * normal distribution.
 */
#define OUTLIER_DEVIATIONS 9
#define MIN_SAMPLE_COUNT   3

struct sample {
	struct member *member;
	const struct measurement *measurement;
};

static void outlier_free(struct outlier *outlier)
{
	g_free(outlier->text);
	g_free(outlier);
}

static void member_free(struct member *member)
{
	g_ptr_array_unref(member->outliers);
	g_free(member->name);
	g_free(member);
}

static void group_free(struct group *group)
{
	g_ptr_array_unref(group->members);
	g_ptr_array_unref(group->test_names);
	g_free(group->cpu);
	g_free(group);
}

static void add_outlier(struct member *member, const char *test, char *text)
{
	g_ptr_array_add(member->outliers, g_memdup2(&(struct outlier){ test, text }, sizeof(struct outlier)));
}

bool member_is_outlier(const struct member *member, const char *test)
{
	for_each_item(struct outlier, outlier, member->outliers)
		if (g_str_equal(outlier->test, test))
			return true;
	return false;
}

static void collect_test_names(struct group *group)
{
	g_autoptr(GHashTable) seen_names = g_hash_table_new(g_str_hash, g_str_equal);

	for_each_item(struct member, member, group->members)
		for_each_item(struct test, test, member->log->tests)
			if (g_hash_table_add(seen_names, test->name))
				g_ptr_array_add(group->test_names, test->name);
}

static enum log_result get_member_result(const struct member *member, const char *name)
{
	const struct test *test = g_hash_table_lookup(member->log->tests_by_name, name);

	return test ? test->result : RESULT_ABSENT;
}

static const char *get_result_name(enum log_result result)
{
	return result == RESULT_ABSENT ? "not run" : result_names[result];
}

/*
 * Marks the members whose result for test `name` differs from the most frequent one. A tie selects the less
 * severe result. A test that is absent from a truncated log is not an outlier.
 */
static void find_result_outliers(struct group *group, const char *name)
{
	guint counts[RESULT_ABSENT + 1] = { 0 };
	enum log_result majority = 0;

	for_each_item(struct member, member, group->members)
		counts[get_member_result(member, name)]++;
	for (enum log_result result = 0; result <= RESULT_ABSENT; result++)
		if (counts[result] > counts[majority])
			majority = result;
	if (counts[majority] == group->members->len)
		return;
	for_each_item(struct member, member, group->members) {
		enum log_result result = get_member_result(member, name);

		if (result != majority && (result != RESULT_ABSENT || member->log->verdict_record))
			add_outlier(member, name,
				    g_strdup_printf("%s: %s (%u others: %s)", name, get_result_name(result),
						    counts[majority], get_result_name(majority)));
	}
}

static int compare_doubles(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double compute_median(double *values, guint count)
{
	qsort(values, count, sizeof(*values), compare_doubles);
	return values[count / 2];
}

static void find_sample_outliers(const GArray *array)
{
	const struct sample *samples = (const struct sample *)array->data;
	g_autofree double *values = g_new(double, array->len);

	for (guint i = 0; i < array->len; i++)
		values[i] = samples[i].measurement->value;

	double median = compute_median(values, array->len);

	for (guint i = 0; i < array->len; i++)
		values[i] = fabs(values[i] - median);

	double threshold = OUTLIER_DEVIATIONS * compute_median(values, array->len);

	for (guint i = 0; i < array->len; i++) {
		const struct measurement *measurement = samples[i].measurement;
		double distance = fabs(measurement->value - median);

		if (distance > threshold && distance > measurement_get_tolerance(measurement, median))
			add_outlier(samples[i].member, measurement->test->name,
				    g_strdup_printf("%s: %s (median %g)", measurement->name,
						    measurement->text, median));
	}
}

static void find_rate_outliers(struct group *group)
{
	g_autoptr(GPtrArray) rate_arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GPtrArray) series = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);

	for_each_item(struct member, member, group->members) {
		GPtrArray *rates = log_get_measurements(member->log, true);

		g_ptr_array_add(rate_arrays, rates);
		for_each_item(struct measurement, rate, rates) {
			GArray *samples = g_hash_table_lookup(by_name, rate->name);

			if (!samples) {
				samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
				g_hash_table_insert(by_name, rate->name, samples);
				g_ptr_array_add(series, samples);
			}
			g_array_append_vals(samples, &(struct sample){ member, rate }, 1);
		}
	}
	for_each_item(GArray, samples, series)
		if (samples->len >= MIN_SAMPLE_COUNT)
			find_sample_outliers(samples);
}

static int rank_members(const struct member *a, const struct member *b)
{
	if (a->log->verdict != b->log->verdict)
		return (int)b->log->verdict - (int)a->log->verdict;
	return (int)b->outliers->len - (int)a->outliers->len;
}

static int compare_members(const void *a, const void *b)
{
	const struct member *first = *(struct member *const *)a, *second = *(struct member *const *)b;
	int order = rank_members(first, second);

	return order ? order : strverscmp(first->name, second->name);
}

static int compare_groups(const void *a, const void *b)
{
	const GPtrArray *first = (*(struct group *const *)a)->members,
			*second = (*(struct group *const *)b)->members;
	int order = rank_members(first->pdata[0], second->pdata[0]);

	return order ? order : (int)first->len - (int)second->len;
}

static struct group *find_or_add_group(GPtrArray *groups, GHashTable *by_key, const struct log *log)
{
	g_autofree char *cpu = describe_cpu(log);
	g_autofree char *key = g_strconcat(record_get_text(log->header, "platform"), " ", cpu, NULL);
	struct group *group = g_hash_table_lookup(by_key, key);

	if (!group) {
		group = g_new(struct group, 1);
		*group = (struct group){ g_steal_pointer(&cpu),
					 g_ptr_array_new_with_free_func((GDestroyNotify)member_free),
					 g_ptr_array_new() };
		g_ptr_array_add(groups, group);
		g_hash_table_insert(by_key, g_steal_pointer(&key), group);
	}
	return group;
}

GPtrArray *fleet_build_groups(const GPtrArray *logs)
{
	GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)group_free);
	g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < logs->len; i++) {
		struct member member = { logs->pdata[i], i + 1, describe_name(logs->pdata[i]),
					 g_ptr_array_new_with_free_func((GDestroyNotify)outlier_free) };

		g_ptr_array_add(find_or_add_group(groups, by_key, member.log)->members,
				g_memdup2(&member, sizeof(member)));
	}
	for_each_item(struct group, group, groups) {
		collect_test_names(group);
		for_each_item(char, name, group->test_names)
			find_result_outliers(group, name);
		find_rate_outliers(group);
		g_ptr_array_sort(group->members, compare_members);
	}
	g_ptr_array_sort(groups, compare_groups);
	return groups;
}
