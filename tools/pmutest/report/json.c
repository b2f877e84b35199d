/* Writes the JSON report of docs/reports.md. Only one log's tree is in memory at a time. */
#include <json-glib/json-glib.h>

#include "formats.h"

/*
 * json-glib stores a number as int64 or double, which would print 0.950 as 0.94999999999999996 and round
 * register values of 2^63 and above. A numeric field is therefore stored as a string that starts with
 * NUMBER_TAG, and is unquoted after serialisation. No value in a log contains a control character.
 */
#define NUMBER_TAG		"\t"
#define SERIALISED_NUMBER_START "\"\\t"

/* Adds the string `value` to `object`, or null if `value` is NULL. */
static void set_optional_string(JsonObject *object, const char *name, const char *value)
{
	if (value)
		json_object_set_string_member(object, name, value);
	else
		json_object_set_null_member(object, name);
}

/* Returns the fields of `record` as an object, or NULL, which json-glib stores as null, if it is NULL. */
static JsonObject *build_fields(const struct record *record, bool includes_test)
{
	if (!record)
		return NULL;

	JsonObject *object = json_object_new();

	for_each_field(field, record) {
		g_autofree char *number =
			field_parse_number(field, NULL) ? g_strconcat(NUMBER_TAG, field->value, NULL) : NULL;

		if (includes_test || !g_str_equal(field->key, "test"))
			json_object_set_string_member(object, field->key, number ? number : field->value);
	}
	return object;
}

static JsonArray *build_record_array(const struct log *log, const char *kind)
{
	JsonArray *array = json_array_new();

	for_each_item(struct record, record, log->records)
		if (record_has_kind(record, kind))
			json_array_add_object_element(array, build_fields(record, true));
	return array;
}

static JsonObject *build_test(const struct log *log, const struct test *test)
{
	JsonObject *object = json_object_new();
	JsonArray *records = json_array_new();

	json_object_set_string_member(object, "name", test->name);
	json_object_set_string_member(object, "result", result_names[test->result]);
	if (*test->reason)
		json_object_set_string_member(object, "note", test->reason);
	if (test->result >= RESULT_UNFINISHED) {
		g_autofree char *options = format_rerun_options(log, test);
		g_autofree char *command = format_rerun_command(log, test);

		json_object_set_string_member(object, "rerun", options);
		json_object_set_string_member(object, "rerun_command", command);
	}
	for_each_item(struct record, record, test->records) {
		JsonObject *element = json_object_new();

		json_object_set_string_member(element, "kind", record->kind);
		json_object_set_object_member(element, "fields", build_fields(record, false));
		json_array_add_object_element(records, element);
	}
	json_object_set_array_member(object, "records", records);
	return object;
}

/* Returns NULL if the verdict line has no valid field `key`. */
static JsonObject *build_coverage(const struct log *log, const char *key)
{
	guint tested, present;

	if (!log_get_coverage(log, key, &tested, &present))
		return NULL;

	JsonObject *object = json_object_new();

	json_object_set_int_member(object, "tested", tested);
	json_object_set_int_member(object, "present", present);
	return object;
}

static void add_outcome_members(JsonObject *object, const struct log *log)
{
	JsonArray *problems = json_array_new();
	JsonObject *counts = json_object_new();

	for_each_item(char, problem, log->problems)
		json_array_add_string_element(problems, problem);
	for (enum log_result result = 0; result < RESULT_COUNT; result++)
		json_object_set_int_member(counts, result_names[result], log->counts[result]);
	json_object_set_string_member(object, "verdict", verdict_names[log->verdict]);
	set_optional_string(object, "reason", record_find_value(log->verdict_record, "reason"));
	json_object_set_array_member(object, "problems", problems);
	json_object_set_object_member(object, "counts", counts);
	json_object_set_object_member(object, "cpus", build_coverage(log, "cpus"));
	json_object_set_object_member(object, "counters", build_coverage(log, "counters"));
}

static JsonObject *build_log(const struct log *log)
{
	JsonObject *object = json_object_new();
	JsonArray *tests = json_array_new();

	json_object_set_string_member(object, "file", log->file);
	json_object_set_int_member(object, "boot", log->boot_number);
	set_optional_string(object, "label", record_find_value(log->header, "label"));
	set_optional_string(object, "platform", record_find_value(log->header, "platform"));
	add_outcome_members(object, log);
	json_object_set_object_member(object, "diagnosis", build_fields(log->diagnosis, true));
	json_object_set_object_member(object, "pmutest", build_fields(log->header, true));
	json_object_set_object_member(object, "options", build_fields(log->options, true));
	json_object_set_object_member(object, "machine", build_fields(log->machine, true));
	json_object_set_array_member(object, "cpu", build_record_array(log, LOG_KIND_CPU));
	json_object_set_array_member(object, "pmu", build_record_array(log, LOG_KIND_PMU));
	json_object_set_array_member(object, "warnings", build_record_array(log, LOG_KIND_WARNING));
	json_object_set_array_member(object, "untested", build_record_array(log, LOG_KIND_UNTESTED));
	for_each_item(struct test, test, log->tests)
		json_array_add_object_element(tests, build_test(log, test));
	json_object_set_array_member(object, "tests", tests);
	return object;
}

/* Appends `log` as one line of JSON, with the strings that start with NUMBER_TAG unquoted. */
static void append_log(GString *out, const struct log *log)
{
	g_autoptr(JsonNode) root = json_node_new(JSON_NODE_OBJECT);

	json_node_take_object(root, build_log(log));

	g_autofree char *json = json_to_string(root, FALSE);
	const char *rest = json;

	for (const char *start; (start = strstr(rest, SERIALISED_NUMBER_START));) {
		const char *digits = start + strlen(SERIALISED_NUMBER_START), *end = strchr(digits, '"');

		g_string_append_len(out, rest, start - rest);
		g_string_append_len(out, digits, end - digits);
		rest = end + 1;
	}
	g_string_append(out, rest);
}

void write_json_report(const GPtrArray *logs)
{
	g_autoptr(GString) out = g_string_new(NULL);
	const char *separator = "\n";

	g_string_printf(out, "{\"format\":1,\"verdict\":\"%s\",\"logs\":[",
			verdict_names[get_worst_verdict(logs)]);
	for_each_item(struct log, log, logs) {
		g_string_append(out, separator);
		append_log(out, log);
		flush_report(out);
		separator = ",\n";
	}
	g_string_append(out, "\n]}\n");
	flush_report(out);
}
