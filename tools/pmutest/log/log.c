/* Builds a log from its lines. */
#include "log.h"

#include <stdlib.h>
#include <zlib.h>

#define MAX_PROBLEMS 8

static void test_free(struct test *test)
{
	g_free(test->name);
	g_free(test->reason);
	g_ptr_array_unref(test->records);
	g_free(test);
}

struct log *log_new(const char *file)
{
	struct log *log = g_new0(struct log, 1);

	log->file = escape_unprintable(file);
	log->boot_number = log->boot_count = 1;
	log->records = g_ptr_array_new_with_free_func(g_free);
	log->tests = g_ptr_array_new_with_free_func((GDestroyNotify)test_free);
	log->tests_by_name = g_hash_table_new(g_str_hash, g_str_equal);
	log->problems = g_ptr_array_new_with_free_func(g_free);
	return log;
}

void log_free(struct log *log)
{
	g_hash_table_unref(log->tests_by_name);
	g_ptr_array_unref(log->tests);
	g_ptr_array_unref(log->records);
	g_ptr_array_unref(log->problems);
	g_free(log->file);
	g_free(log);
}

void log_add_problem(struct log *log, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (log->problems->len < MAX_PROBLEMS)
		g_ptr_array_add(log->problems, g_strdup_vprintf(format, args));
	va_end(args);
}

GPtrArray *log_get_records(const struct log *log, const char *kind)
{
	GPtrArray *records = g_ptr_array_new();

	for_each_item(struct record, record, log->records)
		if (record_has_kind(record, kind))
			g_ptr_array_add(records, record);
	return records;
}

static bool is_plan(const char *text)
{
	return g_str_has_prefix(text, LOG_PLAN_PREFIX) && text[3] &&
	       !text[3 + strspn(text + 3, "0123456789")];
}

static const char *skip_prefix(const char *text, const char *prefix)
{
	return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

/* Returns a pointer to N in `ok N suite.name` or `not ok N suite.name`, or NULL for any other text. */
static const char *find_result_number(const char *text)
{
	const char *number = skip_prefix(text, *text == 'n' ? LOG_NOT_OK : LOG_OK);
	const char *end = number ? number + strspn(number, G_CSET_DIGITS) : NULL;

	if (end == number || *end != ' ')
		return NULL;
	end += 1 + strcspn(end + 1, " .");
	return end[0] == '.' && g_ascii_isalnum(end[1]) ? number : NULL;
}

const char *log_find_line_start(const char *line)
{
	for (const char *c = line; (c = strpbrk(c, "#noT1B")); c++) {
		if (*c == '#' && record_get_kind_length(c))
			return c;
		if ((*c == 'n' || *c == 'o') && find_result_number(c))
			return c;
		if (*c == 'B' && g_str_has_prefix(c, LOG_BAIL_OUT))
			return c;
		if ((*c == 'T' && g_str_equal(c, LOG_FIRST_LINE)) || (*c == '1' && is_plan(c)))
			return c;
	}
	return strstr(line, "# ");
}

static struct test *find_or_add_test(struct log *log, const char *name)
{
	struct test *test = g_hash_table_lookup(log->tests_by_name, name);

	if (!test) {
		test = g_new(struct test, 1);
		*test = (struct test){ g_strdup(name), g_strdup(""), RESULT_UNFINISHED, g_ptr_array_new() };
		g_ptr_array_add(log->tests, test);
		g_hash_table_insert(log->tests_by_name, test->name, test);
	}
	return test;
}

static void set_result(struct test *test, bool is_ok, const char *directive)
{
	static const struct {
		const char *directive;
		enum log_result result;
	} directives[] = {
		{ "# " LOG_DIRECTIVE_INCONCLUSIVE, RESULT_INCONCLUSIVE },
		{ "# " LOG_DIRECTIVE_SKIP, RESULT_SKIP },
		{ "# " LOG_DIRECTIVE_KNOWN, RESULT_KNOWN },
		{ "#", RESULT_PASS },
		{ "", RESULT_PASS },
	};
	const char *reason;
	size_t i = 0;

	while (!(reason = skip_prefix(directive, directives[i].directive)))
		i++;
	if (test->result != RESULT_FAIL)
		test->result = is_ok ? directives[i].result : RESULT_FAIL;
	g_free(test->reason);
	test->reason = g_strchug(g_strdup(reason));
}

static void add_result(struct log *log, const char *line)
{
	char *rest;
	guint number = strtoul(find_result_number(line), &rest, 10);
	bool is_ok = line[0] == 'o';

	if (number != log->result_count + 1 && log->has_first_line)
		log_add_problem(log, "result %u follows result %u", number, log->result_count);
	log->result_count = number;
	rest += strspn(rest, " ");

	size_t length = strcspn(rest, " ");
	g_autofree char *name = g_strndup(rest, length);

	log->running = NULL;
	if (g_str_equal(name, LOG_LAST_TEST)) {
		log->has_last_test = log->is_recognised = true;
		log->last_test_ok = is_ok;
		return;
	}
	log->latest_test = find_or_add_test(log, name);
	set_result(log->latest_test, is_ok, rest + length + strspn(rest + length, " "));
}

/* Returns the test that `record` refers to, or NULL. A `where` line belongs to the preceding failure. */
static struct test *get_record_test(struct log *log, const struct record *record)
{
	const char *name = record_find_value(record, "test");

	if (name)
		return g_str_equal(name, LOG_LAST_TEST) ? NULL : find_or_add_test(log, name);
	return record_has_kind(record, LOG_KIND_WHERE) ? log->latest_test : NULL;
}

static void add_record(struct log *log, struct record *record)
{
	struct test *test = get_record_test(log, record);

	if (test)
		log->latest_test = test;
	if (record_has_kind(record, LOG_KIND_RUNNING)) {
		log->running = test;
		log->first_round = g_ascii_strtoull(record_get_text(record, "round"), NULL, 10);
		log->last_round = g_ascii_strtoull(record_get_text(record, "last_round"), NULL, 10);
		log->last_round = MAX(log->last_round, log->first_round);
		log->is_recognised = true;
	}
	/* These records are not stored: a soak prints them without limit, and they contain no results. */
	if (record_has_kind(record, LOG_KIND_RUNNING) || record_has_kind(record, LOG_KIND_PROGRESS)) {
		g_free(record);
		return;
	}
	g_ptr_array_add(log->records, record);
	if (test)
		g_ptr_array_add(test->records, record);
	else if (record_has_kind(record, LOG_KIND_PMUTEST))
		log->header = record;
	else if (record_has_kind(record, LOG_KIND_OPTIONS))
		log->options = record;
	else if (record_has_kind(record, LOG_KIND_MACHINE) && !log->machine)
		log->machine = record;
	else if (record_has_kind(record, LOG_KIND_CPU) && !log->cpu)
		log->cpu = record;
	else if (record_has_kind(record, LOG_KIND_DIAGNOSIS))
		log->diagnosis = record;
	else if (record_has_kind(record, LOG_KIND_VERDICT))
		log->verdict_record = record;
	log->is_recognised |= log->header || log->verdict_record;
	log->has_ended = log->verdict_record;
}

static void add_bail_out(struct log *log, const char *cause)
{
	log_add_problem(log, "%s", cause);
	log->is_recognised |=
		g_str_has_prefix(cause, LOG_BANNER_START) || g_str_has_prefix(cause, LOG_BAIL_OUT_CRASH ":");
	log->has_ended = true;
}

/*
 * Adds `length` to the log's size, and returns whether `line` may be stored. Only the verdict line is stored
 * after LOG_MAX_SIZE_MIB is exceeded.
 */
static bool reserve_line_size(struct log *log, const char *line, size_t length)
{
	const gsize limit = (gsize)LOG_MAX_SIZE_MIB << 20;

	if (g_str_has_prefix(line, LOG_PREFIX(LOG_KIND_VERDICT)))
		return true;
	if (log->size > limit)
		return false;
	if (!g_str_has_prefix(line, LOG_PREFIX(LOG_KIND_RUNNING)) &&
	    !g_str_has_prefix(line, LOG_PREFIX(LOG_KIND_PROGRESS)))
		log->size += length;
	if (log->size > limit)
		log_add_problem(log, "the log is longer than %d MiB; the rest was not read",
				LOG_MAX_SIZE_MIB);
	return log->size <= limit;
}

/*
 * Returns whether a second record starts inside `line`. The checksum excludes line terminators, so it does
 * not detect a lost one.
 */
static bool has_embedded_record(const char *line)
{
	bool is_quoted = false;

	for (const char *c = line + 1; (c = strpbrk(c, "\"\\#")); c++) {
		if (*c == '\\' && c[1])
			c++;
		else if (*c == '"')
			is_quoted = !is_quoted;
		else if (!is_quoted && record_get_kind_length(c))
			return true;
	}
	return false;
}

void log_add_line(struct log *log, const char *line)
{
	size_t length = strlen(line);

	if (!log->has_last_test) {
		bool is_comment = line[0] == '#' && !record_get_kind_length(line);

		log->crc = crc32(log->crc, (const Bytef *)line, length);
		log->crc_without_comments =
			crc32(log->crc_without_comments, (const Bytef *)line, is_comment ? 0 : length);
		if (!is_comment && has_embedded_record(line))
			log_add_problem(log,
					"the log is damaged: a line terminator is missing after result %u",
					log->result_count);
	}
	if (g_str_equal(line, LOG_FIRST_LINE))
		log->has_first_line = true;
	else if (g_str_has_prefix(line, LOG_BAIL_OUT))
		add_bail_out(log, line + strlen(LOG_BAIL_OUT));
	else if (is_plan(line))
		log->planned_count = strtoul(line + strlen(LOG_PLAN_PREFIX), NULL, 10);
	else if (find_result_number(line) && reserve_line_size(log, line, length))
		add_result(log, line);
	else if (record_get_kind_length(line) && reserve_line_size(log, line, length))
		add_record(log, record_parse(line));
}
