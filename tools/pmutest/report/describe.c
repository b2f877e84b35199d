#include "describe.h"

char *describe_name(const struct log *log)
{
	const char *label = record_get_text(log->header, "label");
	const char *name = *label ? label : log->file;

	return log->boot_count > 1 ? g_strdup_printf("%s, boot %u", name, log->boot_number) : g_strdup(name);
}

char *describe_cpu(const struct log *log)
{
	if (!log->cpu)
		return g_strdup("unknown CPU");

	GString *out = g_string_new(NULL);
	g_autoptr(GHashTable) revisions = g_hash_table_new(g_str_hash, g_str_equal);

	g_string_printf(out, "%s (family %s model %s stepping %s), microcode",
			record_get_text(log->cpu, "brand"), record_get_text(log->cpu, "family"),
			record_get_text(log->cpu, "model"), record_get_text(log->cpu, "stepping"));
	for_each_item(struct record, record, log->records) {
		const char *revision =
			record_has_kind(record, LOG_KIND_CPU) ? record_get_text(record, "microcode") : NULL;

		if (revision && g_hash_table_add(revisions, (char *)revision))
			g_string_append_printf(out, g_hash_table_size(revisions) > 1 ? " and %s" : " %s",
					       revision);
	}
	return g_string_free(out, FALSE);
}

const char *describe_platform(const struct log *log)
{
	const char *platform = record_get_text(log->header ? log->header : log->verdict_record, "platform");

	if (g_str_equal(platform, "model"))
		return "PMU model, not silicon";
	if (g_str_equal(platform, "hypervisor"))
		return "hypervisor, not silicon";
	return NULL;
}

static void append_untested_features(GString *out, const struct log *log)
{
	g_autoptr(GPtrArray) records = log_get_records(log, LOG_KIND_UNTESTED);
	g_autoptr(GHashTable) features = g_hash_table_new(g_str_hash, g_str_equal);

	for_each_item(struct record, record, records) {
		const char *feature = record_get_text(record, "feature");

		if (g_hash_table_add(features, (char *)feature))
			g_string_append_printf(
				out, g_hash_table_size(features) > 1 ? ", %s" : "; untested: %s", feature);
	}
}

char *describe_outcome(const struct log *log)
{
	const char *reason = record_get_text(log->verdict_record, "reason");
	const guint *counts = log->counts;

	if (!log->is_recognised)
		return g_strdup(log->problems->pdata[0]);
	if (log->verdict == VERDICT_REFUSED && *reason)
		return g_strdup(reason);

	GString *out = g_string_new(NULL);

	g_string_printf(out, "%u passed, %u failed, %u known, %u skipped, %u inconclusive",
			counts[RESULT_PASS], counts[RESULT_FAIL], counts[RESULT_KNOWN], counts[RESULT_SKIP],
			counts[RESULT_INCONCLUSIVE]);
	if (log->verdict_record)
		g_string_append_printf(out, "; %s CPUs, %s counters",
				       record_get_text(log->verdict_record, "cpus"),
				       record_get_text(log->verdict_record, "counters"));
	append_untested_features(out, log);
	if (log->problems->len)
		reason = log->problems->pdata[0];
	if (*reason)
		g_string_append_printf(out, "; %s", reason);
	return g_string_free(out, FALSE);
}

char *describe_diagnosis(const struct log *log)
{
	if (!log->diagnosis)
		return NULL;

	GString *out = g_string_new(NULL);

	record_append_fields(out, log->diagnosis, (const char *[]){ "tests", "text", NULL });
	g_string_append_printf(out, ": %s", record_get_text(log->diagnosis, "text"));
	return g_string_free(out, FALSE);
}

void append_record_line(GString *out, const char *indent, const struct record *record)
{
	const char *text = record_find_value(record, "text");
	gsize fields_start;

	g_string_append(out, indent);
	g_string_append(out, record->kind);
	g_string_append(out, ": ");
	fields_start = out->len;
	record_append_fields(out, record, (const char *[]){ "test", "text", NULL });
	if (text) {
		g_string_append(out, out->len > fields_start ? ": " : "");
		g_string_append(out, text);
	}
	g_string_append_c(out, '\n');
}

static bool is_measurement(const struct record *record)
{
	return record_has_kind(record, LOG_KIND_DATA) || record_has_kind(record, LOG_KIND_HISTOGRAM);
}

void append_test_details(GString *out, const char *indent, const struct log *log, const struct test *test)
{
	for_each_item(struct record, record, test->records)
		if (!is_measurement(record))
			append_record_line(out, indent, record);
	if (test->result == RESULT_FAIL || test->result == RESULT_UNFINISHED) {
		g_autofree char *command = format_rerun_command(log, test);

		g_string_append_printf(out, "%srerun: %s\n", indent, command);
	}
	for_each_item(struct record, record, test->records)
		if (is_measurement(record))
			append_record_line(out, indent, record);
}

enum log_verdict get_worst_verdict(const GPtrArray *logs)
{
	enum log_verdict worst = VERDICT_PASS;

	for_each_item(struct log, log, logs)
		worst = MAX(worst, log->verdict);
	return worst;
}

void append_warnings(GString *out, const struct log *log)
{
	for_each_item(struct record, record, log->records) {
		const char *test = record_find_value(record, "test");

		if (!record_has_kind(record, LOG_KIND_WARNING) && !record_has_kind(record, LOG_KIND_NMI) &&
		    !record_has_kind(record, LOG_KIND_UNTESTED))
			continue;
		if (test)
			g_string_append_printf(out, "%s: ", test);
		append_record_line(out, "", record);
	}
}
