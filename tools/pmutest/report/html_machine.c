#include "html_machine.h"

#include "describe.h"
#include "markup.h"
#include "plots.h"

#define MAX_COLUMNS 64

void append_verdict_badge(GString *out, enum log_verdict verdict)
{
	append_markup(out, "<span class=\"badge %s\">%s</span>", verdict_names[verdict],
		      verdict_names[verdict]);
}

void append_platform_badge(GString *out, const struct log *log)
{
	if (describe_platform(log))
		append_markup(out, " <span class=\"badge caution\">%s</span>", describe_platform(log));
}

void append_diagnosis(GString *out, const struct log *log)
{
	g_autofree char *diagnosis = describe_diagnosis(log);

	if (diagnosis)
		append_markup(out, "<p class=\"diagnosis\"><b>Diagnosis:</b> %s</p>\n", diagnosis);
}

static void append_diagnostics(GString *out, const struct member *member)
{
	const struct log *log = member->log;
	g_autoptr(GString) text = g_string_new(NULL);

	for (enum log_result result = RESULT_FAIL; result >= RESULT_KNOWN; result--) {
		for_each_item(struct test, test, log->tests) {
			if (test->result != result)
				continue;
			append_markup(out, "<p><span class=\"badge %s\">%s</span> <b>%s</b> %s</p>",
				      result_names[result], result_names[result], test->name, test->reason);
			append_test_details(g_string_truncate(text, 0), "", log, test);
			if (text->len && result != RESULT_KNOWN)
				append_markup(out, "<pre>%s</pre>\n", text->str);
		}
	}
	append_warnings(g_string_truncate(text, 0), log);
	for_each_item(char, problem, log->problems)
		g_string_append_printf(text, "problem: %s\n", problem);
	for_each_item(struct outlier, outlier, member->outliers)
		g_string_append_printf(text, "outlier: %s\n", outlier->text);
	if (text->len)
		append_markup(out, "<pre>%s</pre>\n", text->str);
}

/* Appends a table with a row for each record of `kind`, and a column for each key that any of them has. */
static void append_table(GString *out, const char *title, const struct log *log, const char *kind)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	g_autoptr(GPtrArray) keys = g_ptr_array_new();
	g_autoptr(GHashTable) seen_keys = g_hash_table_new(g_str_hash, g_str_equal);

	for_each_item(struct record, record, log->records) {
		if (!record_has_kind(record, kind))
			continue;
		g_ptr_array_add(rows, record);
		for_each_field(field, record)
			if (keys->len < MAX_COLUMNS && g_hash_table_add(seen_keys, (char *)field->key))
				g_ptr_array_add(keys, (char *)field->key);
	}
	if (!rows->len)
		return;
	append_markup(out, "<h3>%s</h3><div class=\"scroll\"><table class=\"records\"><tr>", title);
	for_each_item(char, key, keys)
		append_markup(out, "<th>%s", key);
	for_each_item(struct record, record, rows) {
		g_string_append(out, "<tr>");
		for_each_item(char, key, keys)
			append_markup(out, "<td>%s", record_get_text(record, key));
	}
	g_string_append(out, "</table></div>\n");
}

static void append_all_tests(GString *out, const struct log *log)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for_each_item(struct test, test, log->tests) {
		g_string_append(text, result_names[test->result]);
		g_string_append_c(text, ' ');
		g_string_append(text, test->name);
		g_string_append(text, *test->reason ? ": " : "");
		g_string_append(text, test->reason);
		g_string_append_c(text, '\n');
		for_each_item(struct record, record, test->records)
			if (record_has_kind(record, LOG_KIND_DATA))
				append_record_line(text, "    ", record);
	}
	if (text->len)
		append_markup(out,
			      "<details><summary>Every test and measurement</summary><pre>%s</pre></details>",
			      text->str);
}

void append_machine(GString *out, const struct member *member, bool is_open)
{
	const struct log *log = member->log;
	g_autofree char *outcome = describe_outcome(log);

	append_markup(out, "<details class=\"machine\" id=\"m%u\"%s><summary>", member->number,
		      is_open ? " open" : "");
	append_verdict_badge(out, log->verdict);
	append_markup(out, " <b>%s</b>: %s", member->name, outcome);
	append_platform_badge(out, log);
	g_string_append(out, "</summary>\n");
	append_diagnosis(out, log);
	append_diagnostics(out, member);
	append_plots(out, log);
	append_table(out, "Errata", log, LOG_KIND_ERRATUM);
	append_table(out, "Capabilities", log, LOG_KIND_PMU);
	append_table(out, "CPU", log, LOG_KIND_CPU);
	append_table(out, "Machine", log, LOG_KIND_MACHINE);
	append_table(out, "Options", log, LOG_KIND_OPTIONS);
	append_all_tests(out, log);
	append_markup(out, "<p class=\"legend\">From %s; pmutest %s, build %s</p></details>\n", log->file,
		      record_get_text(log->header, "version"), record_get_text(log->header, "build"));
}
