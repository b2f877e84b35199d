/*
 * Writes JUnit XML for Jenkins, with a suite for each log. The case run.complete reports the errors and
 * warnings that belong to no test.
 */
#include "formats.h"
#include "markup.h"

/* Maps each result to its JUnit element. A known erratum has none, because it passes in the verdict. */
static const char *const elements[RESULT_COUNT] = {
	[RESULT_SKIP] = "skipped",
	[RESULT_INCONCLUSIVE] = "skipped",
	[RESULT_UNFINISHED] = "error",
	[RESULT_FAIL] = "failure",
};

static bool is_complete(const struct log *log)
{
	return (log->verdict == VERDICT_PASS || log->verdict == VERDICT_FAIL) && !log->problems->len;
}

static guint count_errors(const struct log *log)
{
	return log->counts[RESULT_UNFINISHED] + !is_complete(log);
}

static void append_properties(GString *out, const struct log *log)
{
	g_autofree char *cpu = describe_cpu(log);
	g_autofree char *diagnosis = describe_diagnosis(log);
	const char *const properties[][2] = {
		{ "verdict", verdict_names[log->verdict] },
		{ "platform", record_get_text(log->header, "platform") },
		{ "file", log->file },
		{ "cpu", cpu },
		{ "product", record_get_text(log->machine, "product") },
		{ "firmware", record_get_text(log->machine, "firmware") },
		{ "version", record_get_text(log->header, "version") },
		{ "diagnosis", diagnosis },
	};

	g_string_append(out, "  <properties>\n");
	for (size_t i = 0; i < G_N_ELEMENTS(properties); i++)
		if (properties[i][1])
			append_markup(out, "   <property name=\"%s\" value=\"%s\"/>\n", properties[i][0],
				      properties[i][1]);
	g_string_append(out, "  </properties>\n");
}

static char *format_test_message(const struct test *test)
{
	GString *message = g_string_new(result_names[test->result]);

	if (*test->reason)
		g_string_append_printf(message, ": %s", test->reason);
	for_each_item(struct record, record, test->records) {
		if (!record_has_kind(record, LOG_KIND_FAILED))
			continue;
		g_string_truncate(message, 0);
		record_append_fields(message, record, (const char *[]){ "test", NULL });
		return g_string_free(message, FALSE);
	}
	return g_string_free(message, FALSE);
}

static void append_case(GString *out, const char *class_name, const struct log *log, const struct test *test)
{
	g_autoptr(GString) details = g_string_new(NULL);
	const char *element = elements[test->result];

	if (test->result == RESULT_KNOWN)
		g_string_printf(details, "KNOWN %s\n", test->reason);
	if (test->result == RESULT_FAIL && log->diagnosis)
		append_record_line(details, "", log->diagnosis);
	append_test_details(details, "", log, test);
	append_markup(out, "  <testcase classname=\"%s\" name=\"%s\">", class_name, test->name);
	if (element) {
		g_autofree char *message = format_test_message(test);

		append_markup(out, "<%s message=\"%s\">%s</%s>", element, message, details->str, element);
	} else if (details->len) {
		append_markup(out, "<system-out>%s</system-out>", details->str);
	}
	g_string_append(out, "</testcase>\n");
}

static void append_last_case(GString *out, const char *class_name, const struct log *log)
{
	append_markup(out, "  <testcase classname=\"%s\" name=\"" LOG_LAST_TEST "\">", class_name);
	if (!is_complete(log)) {
		g_autofree char *outcome = describe_outcome(log);

		append_markup(out, "<error type=\"%s\" message=\"%s\">", verdict_names[log->verdict],
			      outcome);
		for_each_item(char, problem, log->problems)
			append_markup(out, "%s\n", problem);
		g_string_append(out, "</error>");
	}

	g_autoptr(GString) warnings = g_string_new(NULL);

	append_warnings(warnings, log);
	if (warnings->len)
		append_markup(out, "<system-out>%s</system-out>", warnings->str);
	g_string_append(out, "</testcase>\n");
}

static void append_suite(GString *out, const struct log *log)
{
	const char *platform_warning = describe_platform(log);
	g_autofree char *machine = describe_name(log);
	g_autofree char *name =
		platform_warning ? g_strdup_printf("%s [%s]", machine, platform_warning) : g_strdup(machine);
	/* Jenkins splits a class into packages at its dots. */
	g_autofree char *class_name = g_strconcat("pmutest.", name, NULL);

	g_strdelimit(class_name + strlen("pmutest."), ".", '_');
	append_markup(out,
		      " <testsuite name=\"%s\" tests=\"%u\" failures=\"%u\" errors=\"%u\" skipped=\"%u\">\n",
		      name, log->tests->len + 1, log->counts[RESULT_FAIL], count_errors(log),
		      log->counts[RESULT_SKIP] + log->counts[RESULT_INCONCLUSIVE]);
	append_properties(out, log);
	for_each_item(struct test, test, log->tests)
		append_case(out, class_name, log, test);
	append_last_case(out, class_name, log);
	g_string_append(out, " </testsuite>\n");
}

void write_junit_report(const GPtrArray *logs)
{
	g_autoptr(GString) out = g_string_new("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
	guint tests = 0, failures = 0, errors = 0;

	for_each_item(struct log, log, logs) {
		tests += log->tests->len + 1;
		failures += log->counts[RESULT_FAIL];
		errors += count_errors(log);
	}
	append_markup(out, "<testsuites name=\"pmutest\" tests=\"%u\" failures=\"%u\" errors=\"%u\">\n",
		      tests, failures, errors);
	for_each_item(struct log, log, logs) {
		append_suite(out, log);
		flush_report(out);
	}
	g_string_append(out, "</testsuites>\n");
	flush_report(out);
}
