/*
 * Writes a self-contained HTML page: the outliers, a result matrix for each group, and each machine's
 * details.
 */
#include "embed.h"
#include "formats.h"
#include "html_machine.h"
#include "markup.h"

#define MAX_LISTED_MACHINES 10 /* per group in the overview; the matrix marks all */
#define MAX_LISTED_OUTLIERS 3

EMBED_TEXT(page_start, "tools/pmutest/report/page.html");

/* Each result has a symbol, so that it is not identified by colour alone. */
static const char *const symbols[RESULT_COUNT] = {
	[RESULT_PASS] = "·",	     [RESULT_SKIP] = "–",	[RESULT_KNOWN] = "K",
	[RESULT_INCONCLUSIVE] = "?", [RESULT_UNFINISHED] = "!", [RESULT_FAIL] = "F",
};

static void append_heading(GString *out, const GPtrArray *logs)
{
	guint counts[VERDICT_COUNT] = { 0 }, non_silicon_count = 0;
	enum log_verdict worst = get_worst_verdict(logs);

	for_each_item(struct log, log, logs) {
		counts[log->verdict]++;
		non_silicon_count += describe_platform(log) != NULL;
	}
	append_markup(out, "<title>pmutest: %s</title>\n<h1>pmutest ", verdict_names[worst]);
	append_verdict_badge(out, worst);
	append_markup(out, "</h1>\n<p>%u %s", logs->len, logs->len == 1 ? "run" : "runs");
	for (int verdict = VERDICT_COUNT - 1; verdict >= 0; verdict--)
		if (counts[verdict])
			append_markup(out, " · %u %s", counts[verdict], verdict_names[verdict]);
	g_string_append(out, "</p>\n");
	if (non_silicon_count)
		append_markup(
			out,
			"<p class=\"caution\"><b>Not silicon:</b> %u of %u ran on the PMU model or under a "
			"hypervisor. Such results say nothing about a real CPU.</p>\n",
			non_silicon_count, logs->len);
}

static void append_link(GString *out, const struct member *member)
{
	append_verdict_badge(out, member->log->verdict);
	append_markup(out, " <a href=\"#m%u\">%s</a>", member->number, member->name);
}

/* Returns whether the overview states the outcome of `log` even if it has no outliers. */
static bool is_outcome_listed(const struct log *log)
{
	g_autoptr(GPtrArray) untested = log_get_records(log, LOG_KIND_UNTESTED);

	return log->verdict != VERDICT_PASS || untested->len;
}

static void append_outlier_machine(GString *out, const struct member *member)
{
	const GPtrArray *outliers = member->outliers;

	g_string_append(out, "<li>");
	append_link(out, member);
	if (is_outcome_listed(member->log)) {
		g_autofree char *outcome = describe_outcome(member->log);

		append_markup(out, " %s", outcome);
	}
	for (guint i = 0; i < MIN(outliers->len, MAX_LISTED_OUTLIERS); i++)
		append_markup(out, "%s%s", i || is_outcome_listed(member->log) ? " · " : " ",
			      ((struct outlier *)outliers->pdata[i])->text);
	if (outliers->len > MAX_LISTED_OUTLIERS)
		append_markup(out, " · and %u more", outliers->len - MAX_LISTED_OUTLIERS);
	append_diagnosis(out, member->log);
}

static void append_outlier_list(GString *out, const struct group *group)
{
	guint count = 0, omitted_count = 0;

	for_each_item(struct member, member, group->members) {
		if (!member->outliers->len && !is_outcome_listed(member->log))
			continue;
		/*
		 * The matrix shows nothing about an empty or truncated log, so the limit does not apply to
		 * it.
		 */
		if (++count > MAX_LISTED_MACHINES && !member->log->problems->len) {
			omitted_count++;
			continue;
		}
		g_string_append(out, count == 1 ? "<ul>" : "\n");
		append_outlier_machine(out, member);
	}
	if (omitted_count)
		append_markup(out, "<li>and %u more machines", omitted_count);
	if (count)
		g_string_append(out, "</ul>\n");
}

static bool has_any_member_run(const struct group *group, const char *name)
{
	for_each_item(struct member, member, group->members) {
		const struct test *test = g_hash_table_lookup(member->log->tests_by_name, name);

		if (test && test->result != RESULT_SKIP)
			return true;
	}
	return false;
}

static void append_cell(GString *out, const struct member *member, const char *name)
{
	const struct test *test = g_hash_table_lookup(member->log->tests_by_name, name);
	const char *result = test ? result_names[test->result] : "absent";
	bool is_outlier = member_is_outlier(member, name);

	/* The class and the symbol are constants, so they bypass the slower append_markup(). */
	g_string_append(out, "<td class=\"");
	g_string_append(out, result);
	g_string_append(out, is_outlier ? " outlier\"" : "\"");
	if (is_outlier || !test || test->result != RESULT_PASS)
		append_markup(out, " title=\"%s: %s %s\"", name, result, test ? test->reason : "");
	g_string_append_c(out, '>');
	g_string_append(out, test ? symbols[test->result] : "");
}

static void append_matrix(GString *out, const struct group *group)
{
	g_autoptr(GPtrArray) columns = g_ptr_array_new();

	for_each_item(char, name, group->test_names)
		if (has_any_member_run(group, name))
			g_ptr_array_add(columns, name);
	g_string_append(out, "<div class=\"scroll\"><table class=\"matrix\"><thead><tr><th>");
	for_each_item(char, name, columns)
		append_markup(out, "<th><span>%s</span>", name);
	g_string_append(out, "<tbody>\n");
	for_each_item(struct member, member, group->members) {
		g_string_append(out, "<tr><th>");
		append_link(out, member);
		for_each_item(char, name, columns)
			append_cell(out, member, name);
		g_string_append_c(out, '\n');
		flush_report(out);
	}
	g_string_append(out, "</table></div>\n");
	if (columns->len < group->test_names->len)
		append_markup(
			out,
			"<p class=\"legend\">Omitted: %u tests that do not apply to these machines.</p>\n",
			group->test_names->len - columns->len);
}

static void append_legend(GString *out)
{
	g_string_append(out, "<p class=\"legend\">");
	for (enum log_result result = 0; result < RESULT_COUNT; result++)
		append_markup(out, "<i class=\"key %s\">%s</i>%s ", result_names[result], symbols[result],
			      result_names[result]);
	g_string_append(
		out,
		"<i class=\"key outlier\"></i>differs from its group, in result or in a measured rate</p>\n");
}

static void append_group_title(GString *out, const struct group *group)
{
	const struct member *first = group->members->pdata[0];

	append_markup(out, "%s <small>%u %s</small>", group->cpu, group->members->len,
		      group->members->len == 1 ? "run" : "runs");
	append_platform_badge(out, first->log);
}

static void append_overview(GString *out, const GPtrArray *groups)
{
	g_string_append(out, "<h2>Groups and outliers</h2>\n");
	for (guint i = 0; i < groups->len; i++) {
		append_markup(out, "<h3><a href=\"#g%u\">", i + 1);
		append_group_title(out, groups->pdata[i]);
		g_string_append(out, "</a></h3>\n");
		append_outlier_list(out, groups->pdata[i]);
	}
}

static void append_group(GString *out, const struct group *group, guint number)
{
	append_markup(out, "<section id=\"g%u\"><h2>", number);
	append_group_title(out, group);
	g_string_append(out, "</h2>\n");
	append_legend(out);
	append_matrix(out, group);
	g_string_append(out, "</section>\n");
}

void write_html_report(const GPtrArray *logs)
{
	g_autoptr(GPtrArray) groups = fleet_build_groups(logs);
	g_autoptr(GString) out = g_string_new(page_start);

	append_heading(out, logs);
	if (logs->len > 1)
		append_overview(out, groups);
	else
		append_diagnosis(out, logs->pdata[0]);
	for (guint i = 0; i < groups->len; i++)
		append_group(out, groups->pdata[i], i + 1);
	g_string_append(out, "<h2>Machines</h2>\n");
	for_each_item(struct group, group, groups) {
		for_each_item(struct member, member, group->members) {
			append_machine(out, member, logs->len == 1);
			flush_report(out);
		}
	}
	g_string_append(out, "</html>\n");
	flush_report(out);
}
