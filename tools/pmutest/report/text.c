/* Writes the plain-text report, with the most severe results first and the verdict on the last line. */
#include "formats.h"

#define INDENT		 "    "
#define MAX_LISTED_SKIPS 10 /* limit that keeps failures on the screen */

/*
 * A soak prints results only at its end, so in a truncated log every test is unfinished, not only the
 * running one.
 */
static bool is_idle_soak_test(const struct log *log, const struct test *test)
{
	return test->result == RESULT_UNFINISHED && log->first_round && log->running && test != log->running;
}

static void append_idle_soak_count(GString *out, const struct log *log)
{
	guint test_count = 0;

	for_each_item(struct test, test, log->tests)
		test_count += is_idle_soak_test(log, test);
	if (test_count)
		g_string_append_printf(out,
				       "other tests of the soak, with no failure and no final result: %u\n",
				       test_count);
}

/* Returns whether `test` failed, and none of its failures names a subject other than the diagnosis's. */
static bool is_consistent_with_diagnosis(const struct log *log, const struct test *test)
{
	if (!log->diagnosis || test->result != RESULT_FAIL)
		return false;
	for_each_item(struct record, record, test->records) {
		if (!record_has_kind(record, LOG_KIND_FAILED))
			continue;
		for_each_field(field, log->diagnosis) {
			const char *value = record_find_value(record, field->key);

			if (value && !g_str_has_prefix(field->key, "cpu") &&
			    !g_str_equal(value, field->value))
				return false;
		}
	}
	return true;
}

/* Appends the fields of the first failure of `test` up to `observed`. The raw values follow that field. */
static void append_first_failure(GString *out, const struct test *test)
{
	for_each_item(struct record, record, test->records) {
		if (!record_has_kind(record, LOG_KIND_FAILED))
			continue;
		for_each_field(field, record) {
			if (!g_str_equal(field->key, "test"))
				g_string_append_printf(out, " %s=%s", field->key, field->value);
			if (g_str_equal(field->key, "observed"))
				break;
		}
		return;
	}
}

/* Appends the diagnosis, the details of the first test that is consistent with it, and a line per other. */
static void append_diagnosis(GString *out, const struct log *log)
{
	g_autofree char *diagnosis = describe_diagnosis(log);
	guint test_count = 0;

	if (diagnosis)
		g_string_append_printf(out, "DIAGNOSIS %s\n", diagnosis);
	for_each_item(struct test, test, log->tests) {
		if (!is_consistent_with_diagnosis(log, test))
			continue;
		if (++test_count == 2)
			g_string_append(out, "also consistent with the diagnosis; the log and the other "
					     "formats have the details:\n");
		g_string_append_printf(out, "FAIL %s", test->name);
		if (test_count > 1)
			append_first_failure(out, test);
		g_string_append_c(out, '\n');
		if (test_count == 1)
			append_test_details(out, INDENT, log, test);
	}
}

static void append_tests(GString *out, const struct log *log, enum log_result result)
{
	g_autofree char *result_name = g_ascii_strup(result_names[result], -1);

	for_each_item(struct test, test, log->tests) {
		if (test->result != result || is_idle_soak_test(log, test) ||
		    is_consistent_with_diagnosis(log, test))
			continue;
		g_string_append_printf(out, "%s %s%s%s\n", result_name, test->name, *test->reason ? ": " : "",
				       test->reason);
		if (result != RESULT_KNOWN)
			append_test_details(out, INDENT, log, test);
	}
}

/* Lists the skipped tests. Consecutive tests with the same reason share a line. */
static void append_skips(GString *out, const struct log *log)
{
	const struct test *previous = NULL;

	if (log->counts[RESULT_SKIP] > MAX_LISTED_SKIPS && !record_find_value(log->options, "tests")) {
		g_string_append_printf(out,
				       "SKIP %u tests; the log and the other formats say what each needs\n",
				       log->counts[RESULT_SKIP]);
		return;
	}
	for_each_item(struct test, test, log->tests) {
		if (test->result != RESULT_SKIP)
			continue;
		if (previous && g_str_equal(previous->reason, test->reason))
			g_string_truncate(out, out->len - 1);
		else
			g_string_append_printf(out, "SKIP (%s):", test->reason);
		g_string_append_printf(out, " %s\n", test->name);
		previous = test;
	}
}

/*
 * Appends the measurements of passing benchmarks and experiments, or of all passing tests if tests= is set.
 */
static void append_measurements(GString *out, const struct log *log)
{
	for_each_item(struct test, test, log->tests) {
		bool is_listed = record_find_value(log->options, "tests") ||
				 g_str_has_prefix(test->name, "bench.") ||
				 g_str_has_prefix(test->name, "experiment.");

		if (!is_listed || test->result != RESULT_PASS || !test->records->len)
			continue;
		g_string_append_printf(out, "%s\n", test->name);
		append_test_details(out, INDENT, log, test);
	}
}

static void append_problems(GString *out, const struct log *log)
{
	/* describe_outcome() includes the first problem. */
	for (guint i = 1; i < log->problems->len; i++)
		g_string_append_printf(out, "problem: %s\n", (char *)log->problems->pdata[i]);
}

static void append_origin(GString *out, const struct log *log)
{
	g_autofree char *name = describe_name(log);

	g_string_append(out, name);
	if (*record_get_text(log->header, "label"))
		g_string_append_printf(out, " (%s)", log->file);
}

static void append_diagnostics(GString *out, const struct log *log)
{
	g_autofree char *cpu = describe_cpu(log);

	append_origin(out, log);
	g_string_append_printf(out, log->cpu ? ": %s\n" : ":\n", cpu);
	append_diagnosis(out, log);
	for (enum log_result result = RESULT_FAIL; result >= RESULT_KNOWN; result--)
		append_tests(out, log, result);
	append_idle_soak_count(out, log);
	append_warnings(out, log);
	append_problems(out, log);
}

static void append_outcome(GString *out, const struct log *log)
{
	g_autofree char *outcome = describe_outcome(log);
	const char *platform_warning = describe_platform(log);

	g_string_append_printf(out, platform_warning ? ": %s [%s]\n" : ": %s\n", outcome, platform_warning);
}

static void append_single_report(GString *out, const struct log *log)
{
	append_diagnostics(out, log);
	append_skips(out, log);
	append_measurements(out, log);
	g_string_append(out, verdict_names[log->verdict]);
	append_outcome(out, log);
}

static int compare_verdicts_descending(const void *a, const void *b)
{
	return (int)(*(struct log *const *)b)->verdict - (int)(*(struct log *const *)a)->verdict;
}

static void append_multiple_reports(GString *out, const GPtrArray *logs)
{
	g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(logs->len);
	guint counts[VERDICT_COUNT] = { 0 };

	g_ptr_array_extend(sorted, (GPtrArray *)logs, NULL, NULL);
	g_ptr_array_sort(sorted, compare_verdicts_descending);
	for_each_item(struct log, log, sorted) {
		if (log->verdict == VERDICT_PASS || !log->is_recognised)
			continue;
		append_diagnostics(out, log);
		g_string_append_c(out, '\n');
		flush_report(out);
	}
	for_each_item(struct log, log, sorted) {
		counts[log->verdict]++;
		g_string_append_printf(out, "%-11s", verdict_names[log->verdict]);
		append_origin(out, log);
		append_outcome(out, log);
	}
	g_string_append_printf(out, "\n%s: %u logs", verdict_names[get_worst_verdict(logs)], logs->len);
	for (int verdict = VERDICT_COUNT - 1; verdict >= 0; verdict--)
		if (counts[verdict])
			g_string_append_printf(out, ", %u %s", counts[verdict], verdict_names[verdict]);
	g_string_append_c(out, '\n');
}

void write_text_report(const GPtrArray *logs)
{
	g_autoptr(GString) out = g_string_new(NULL);

	if (logs->len == 1)
		append_single_report(out, logs->pdata[0]);
	else
		append_multiple_reports(out, logs);
	flush_report(out);
}
