/* pmutest compare */
#include <math.h>
#include <stdio.h>

#include "cli.h"
#include "log/failure_sites.h"
#include "log/input.h"
#include "log/measurement.h"
#include "report/describe.h"

/* Noise alone can move a median on a bucket boundary by a factor of 2. */
#define MEDIAN_NOISE_FACTOR 4
#define CPU_LIST_SIZE	    4096

struct comparison {
	const struct log *old, *new;
	guint regression_count, change_count, mismatch_count;
};

/* Prints and counts one line, with the prefix `regression:` if `is_regression`, or `changed:` otherwise. */
static void G_GNUC_PRINTF(3, 4)
	print_change(struct comparison *comparison, bool is_regression, const char *format, ...)
{
	va_list args;

	*(is_regression ? &comparison->regression_count : &comparison->change_count) += 1;
	fputs(is_regression ? "regression: " : "changed: ", stdout);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

static const char *format_optional(const char *value)
{
	return value ? value : "(none)";
}

/* Returns whether the field `key` of a `pmu` line is a size that decreased or a mask that lost a bit. */
static bool is_capability_loss(const char *key, const char *old, const char *new)
{
	static const char *const size_keys[] = { "general", "fixed",	 "width", "version",	 "ibs", "brs",
						 "lbr",	    "lbr_depth", "pebs",  "pebs_format", NULL };
	static const char *const mask_keys[] = { "general_mask", "fixed_mask", "ibs_caps", NULL };

	if (!old || !new)
		return false;

	guint64 before = g_ascii_strtoull(old, NULL, 0), after = g_ascii_strtoull(new, NULL, 0);

	return g_strv_contains(mask_keys, key) ? before & ~after
					       : g_strv_contains(size_keys, key) && after < before;
}

static void compare_field(struct comparison *comparison, const char *title, const char *key,
			  const struct record *old, const struct record *new)
{
	const char *before = record_find_value(old, key), *after = record_find_value(new, key);

	if (g_strcmp0(before, after) != 0)
		print_change(comparison,
			     record_has_kind(old, LOG_KIND_PMU) && is_capability_loss(key, before, after),
			     "%s %s: %s -> %s", title, key, format_optional(before), format_optional(after));
}

static void compare_fields(struct comparison *comparison, const char *title, const struct record *old,
			   const struct record *new)
{
	for_each_field(field, old)
		compare_field(comparison, title, field->key, old, new);
	for_each_field(field, new)
		if (!record_find_value(old, field->key))
			compare_field(comparison, title, field->key, old, new);
}

static void print_record_change(struct comparison *comparison, const char *change,
				const struct record *record)
{
	g_autoptr(GString) fields = g_string_new(NULL);

	record_append_fields(fields, record, NULL);
	print_change(comparison, false, "%s %s: %s", record->kind, change, fields->str);
}

/* Compares the lines of `kind` by position. A log has one for each CPU group, ordered by first CPU. */
static void compare_cpu_groups(struct comparison *comparison, const char *kind)
{
	g_autoptr(GPtrArray) old = log_get_records(comparison->old, kind),
			     new = log_get_records(comparison->new, kind);
	guint common_count = MIN(old->len, new->len);

	for (guint i = 0; i < common_count; i++) {
		g_autofree char *title =
			g_strdup_printf("%s (CPUs %s)", kind, record_get_text(new->pdata[i], "cpus"));

		compare_fields(comparison, common_count > 1 ? title : kind, old->pdata[i], new->pdata[i]);
	}
	for (guint i = common_count; i < old->len; i++)
		print_record_change(comparison, "gone", old->pdata[i]);
	for (guint i = common_count; i < new->len; i++)
		print_record_change(comparison, "new", new->pdata[i]);
}

static void compare_coverage(struct comparison *comparison, const char *key)
{
	guint tested[2], present[2];

	log_get_coverage(comparison->old, key, &tested[0], &present[0]);
	log_get_coverage(comparison->new, key, &tested[1], &present[1]);
	if (tested[0] != tested[1] || present[0] != present[1])
		print_change(comparison, tested[1] < tested[0] || present[1] < present[0],
			     "%s tested: %u/%u -> %u/%u", key, tested[0], present[0], tested[1], present[1]);
}

static void compare_machines(struct comparison *comparison)
{
	static const char *const header_keys[] = { "platform", "version", "build" };
	static const char *const machine_keys[] = { "vendor", "product", "firmware" };

	for (size_t i = 0; i < G_N_ELEMENTS(header_keys); i++)
		compare_field(comparison, "pmutest", header_keys[i], comparison->old->header,
			      comparison->new->header);
	for (size_t i = 0; comparison->old->machine && i < G_N_ELEMENTS(machine_keys); i++)
		compare_field(comparison, "machine", machine_keys[i], comparison->old->machine,
			      comparison->new->machine);
	compare_cpu_groups(comparison, LOG_KIND_CPU);
	compare_cpu_groups(comparison, LOG_KIND_PMU);
	compare_coverage(comparison, "cpus");
	compare_coverage(comparison, "counters");
}

static bool is_conclusive(enum log_result result)
{
	return result == RESULT_PASS || result == RESULT_KNOWN || result == RESULT_FAIL;
}

/* Returns whether test `name` checks the workaround of an erratum that `log` reports as fixed. */
static bool is_obsolete_workaround(const struct log *log, const char *name)
{
	if (!g_str_has_suffix(name, "_workaround"))
		return false;

	g_autofree char *erratum_name = g_strndup(name, strlen(name) - strlen("_workaround"));
	const struct test *erratum_test = g_hash_table_lookup(log->tests_by_name, erratum_name);
	bool is_fixed = false;

	/* If the erratum's own test was not selected, only the reason for the skip remains. */
	if (!erratum_test)
		return g_str_has_suffix(
			((struct test *)g_hash_table_lookup(log->tests_by_name, name))->reason,
			" the erratum");
	for_each_item(struct record, record, erratum_test->records)
		is_fixed |= record_has_kind(record, LOG_KIND_ERRATUM) &&
			    g_str_equal(record_get_text(record, "listed"), "fixed");
	return is_fixed && erratum_test->result == RESULT_PASS;
}

/*
 * A test that is no longer conclusive is a regression even if it failed before, because its failure would now
 * go undetected. PASS and KNOWN rank equally, since an intermittent erratum that the vendor lists is observed
 * in only some runs.
 */
static bool is_result_regression(const struct comparison *comparison, enum log_result before,
				 const struct test *after)
{
	if (after->result == RESULT_SKIP && is_obsolete_workaround(comparison->new, after->name))
		return false;
	return is_conclusive(after->result) ? after->result == RESULT_FAIL : is_conclusive(before);
}

static void print_cpu_change(struct comparison *comparison, bool is_regression, const struct test *test,
			     const char *change, const struct cpuset *cpus, const char *site_name)
{
	TEXT(cpu_list, CPU_LIST_SIZE);

	if (cpuset_is_empty(cpus))
		return;
	text_add_cpuset(&cpu_list, cpus);
	print_change(comparison, is_regression, "%s: %s cpus=%s %s", test->name, change, cpu_list.data,
		     site_name);
}

/* Compares a test that fails in both logs. A failure on another CPU, counter or check is a regression. */
static void compare_failures(struct comparison *comparison, const struct test *old, const struct test *new)
{
	struct failure_sites *before = failure_sites_collect(old), *after = failure_sites_collect(new);
	struct cpuset newly_omitted = after->omitted_cpus;

	for_each_item(struct failure_site, site, after->sites) {
		struct cpuset cpus = failure_sites_find_missing(before, site);

		print_cpu_change(comparison, true, new, "now also fails on", &cpus, site->name);
	}
	cpuset_subtract(&newly_omitted, &before->omitted_cpus);
	print_cpu_change(comparison, true, new, "now also fails on", &newly_omitted,
			 "(failures omitted from the log)");
	for_each_item(struct failure_site, site, before->sites) {
		struct cpuset cpus = failure_sites_find_missing(after, site);

		print_cpu_change(comparison, false, new, "no longer fails on", &cpus, site->name);
	}
	cpuset_subtract(&before->omitted_cpus, &after->failed_cpus);
	print_cpu_change(comparison, false, new, "no longer fails on", &before->omitted_cpus,
			 "(failures omitted from the log)");
	failure_sites_free(before);
	failure_sites_free(after);
}

static void compare_test(struct comparison *comparison, const struct test *old, const struct test *new)
{
	g_autoptr(GString) details = g_string_new(NULL);
	guint previous_regressions = comparison->regression_count;

	if (!old || old->result != new->result)
		print_change(comparison,
			     is_result_regression(comparison, old ? old->result : RESULT_SKIP, new),
			     "%s: %s -> %s%s%s", new->name, old ? result_names[old->result] : "not run",
			     result_names[new->result], *new->reason ? ": " : "", new->reason);
	else if (new->result == RESULT_FAIL)
		compare_failures(comparison, old, new);
	if (new->result == RESULT_FAIL && comparison->regression_count > previous_regressions)
		append_test_details(details, "    ", comparison->new, new);
	fputs(details->str, stdout);
}

static char *get_untested_key(const struct record *record)
{
	return g_strconcat(record_get_text(record, "feature"), " ", record_get_text(record, "cpus"), NULL);
}

static GHashTable *index_untested(const GPtrArray *records)
{
	GHashTable *keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for_each_item(struct record, record, records)
		g_hash_table_add(keys, get_untested_key(record));
	return keys;
}

/* Lists every untested feature. Lost coverage is counted as a regression through the tests that it skips. */
static void compare_untested(struct comparison *comparison)
{
	g_autoptr(GPtrArray) old = log_get_records(comparison->old, LOG_KIND_UNTESTED),
			     new = log_get_records(comparison->new, LOG_KIND_UNTESTED);
	g_autoptr(GHashTable) old_keys = index_untested(old), new_keys = index_untested(new);
	g_autoptr(GString) line = g_string_new(NULL);

	for_each_item(struct record, record, old) {
		g_autofree char *key = get_untested_key(record);

		if (!g_hash_table_contains(new_keys, key))
			print_record_change(comparison, "gone", record);
	}
	for_each_item(struct record, record, new) {
		g_autofree char *key = get_untested_key(record);

		if (g_hash_table_contains(old_keys, key))
			append_record_line(line, "still ", record);
		else
			print_record_change(comparison, "new", record);
	}
	fputs(line->str, stdout);
}

static void compare_results(struct comparison *comparison)
{
	if (comparison->old->verdict != comparison->new->verdict)
		print_change(comparison, comparison->old->verdict == VERDICT_PASS, "verdict: %s -> %s",
			     verdict_names[comparison->old->verdict],
			     verdict_names[comparison->new->verdict]);
	for_each_item(struct test, test, comparison->new->tests)
		compare_test(comparison, g_hash_table_lookup(comparison->old->tests_by_name, test->name),
			     test);
	for_each_item(struct test, test, comparison->old->tests)
		if (!g_hash_table_contains(comparison->new->tests_by_name, test->name))
			print_change(comparison, is_conclusive(test->result), "%s: %s -> not run", test->name,
				     result_names[test->result]);
}

static void compare_measurements(struct comparison *comparison)
{
	g_autoptr(GPtrArray) old = log_get_measurements(comparison->old, false),
			     new = log_get_measurements(comparison->new, false);
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);

	for_each_item(struct measurement, before, old)
		g_hash_table_insert(by_name, before->name, before);
	for_each_item(struct measurement, after, new) {
		const struct measurement *before = g_hash_table_lookup(by_name, after->name);

		if (before &&
		    fabs(after->value - before->value) > measurement_get_tolerance(after, before->value))
			print_change(comparison, false, "%s: %s -> %s", after->name, before->text,
				     after->text);
	}
}

static void compare_erratum(struct comparison *comparison, const char *row, const struct record *old,
			    const struct record *new)
{
	compare_field(comparison, row, "status", old, new);
}

static void compare_histogram(struct comparison *comparison, const char *row, const struct record *old,
			      const struct record *new)
{
	struct histogram first = histogram_parse(old), second = histogram_parse(new);
	guint64 before = histogram_get_median(&first), after = histogram_get_median(&second);

	if (MAX(before, after) / MAX(MIN(before, after), 1) >= MEDIAN_NOISE_FACTOR)
		print_change(comparison, false, "%s median: about %lu -> about %lu %s", row, before, after,
			     record_get_text(new, "unit"));
}

static void compare_rows(struct comparison *comparison, const char *kind,
			 void (*compare)(struct comparison *, const char *, const struct record *,
					 const struct record *))
{
	g_autoptr(GPtrArray) old = log_get_records(comparison->old, kind),
			     new = log_get_records(comparison->new, kind);
	g_autoptr(GHashTable) by_row = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for_each_item(struct record, before, old)
		g_hash_table_insert(by_row, format_row_name(before), before);
	for_each_item(struct record, after, new) {
		g_autofree char *row = format_row_name(after);
		const struct record *before = g_hash_table_lookup(by_row, row);

		if (before)
			compare(comparison, row, before, after);
	}
}

static void check_option_match(struct comparison *comparison, const char *key)
{
	/* These options affect the output or the boot sequence, but not what is tested. */
	static const char *const ignored_keys[] = { "label",   "console", "finish", "firmware",
						    "verbose", "save",	  NULL };
	const char *before = record_find_value(comparison->old->options, key),
		   *after = record_find_value(comparison->new->options, key);

	if (g_strcmp0(before, after) == 0 || g_strv_contains(ignored_keys, key))
		return;
	printf("the options differ: %s: %s -> %s\n", key, format_optional(before), format_optional(after));
	comparison->mismatch_count++;
}

static void check_options_match(struct comparison *comparison)
{
	if (comparison->old->options) {
		for_each_field(field, comparison->old->options)
			check_option_match(comparison, field->key);
	}
	if (comparison->new->options) {
		for_each_field(field, comparison->new->options)
			if (!record_find_value(comparison->old->options, field->key))
				check_option_match(comparison, field->key);
	}
}

static void check_log_integrity(struct comparison *comparison, const struct log *log)
{
	for_each_item(char, problem, log->problems)
		printf("%s: %s\n", log->file, problem);
	if (log->verdict == VERDICT_REFUSED)
		printf("%s: nothing ran: %s\n", log->file, record_get_text(log->verdict_record, "reason"));
	comparison->mismatch_count += log->problems->len || log->verdict == VERDICT_REFUSED;
}

/* Returns the last of `logs`, and prints its description with the prefix `side`. */
static const struct log *select_last_log(const char *side, const GPtrArray *logs)
{
	const struct log *log = logs->pdata[logs->len - 1];
	g_autofree char *cpu = describe_cpu(log);

	if (log->verdict == VERDICT_REFUSED && log->problems->len)
		die("%s: %s", log->file, (char *)log->problems->pdata[log->problems->len - 1]);
	printf("%s: %s", side, log->file);
	if (logs->len > 1)
		printf(", the last of %u boots", logs->len);
	printf(describe_platform(log) ? ": %s [%s]\n" : ": %s\n", cpu, describe_platform(log));
	return log;
}

int run_compare_command(char **args)
{
	g_auto(GStrv) paths =
		parse_flags(args, "OLD.log NEW.log",
			    "Shows what changed between two runs. The exit status is 1 for a regression,\n"
			    "and 3 if a log is damaged or the runs had different options.",
			    NULL);

	if (g_strv_length(paths) != 2)
		die("compare takes two logs, OLD and NEW");

	g_autoptr(GPtrArray) old = read_logs(paths[0], false), new = read_logs(paths[1], false);
	struct comparison comparison = { 0 };

	comparison.old = select_last_log("old", old);
	comparison.new = select_last_log("new", new);
	check_log_integrity(&comparison, comparison.old);
	check_log_integrity(&comparison, comparison.new);
	if (!comparison.mismatch_count)
		check_options_match(&comparison);
	if (comparison.mismatch_count) {
		puts("NOT COMPARABLE: the logs must be complete, and from runs with the same options");
		return verdict_get_exit_status(VERDICT_INCOMPLETE);
	}
	compare_machines(&comparison);
	compare_untested(&comparison);
	compare_results(&comparison);
	compare_rows(&comparison, LOG_KIND_ERRATUM, compare_erratum);
	compare_measurements(&comparison);
	compare_rows(&comparison, LOG_KIND_HISTOGRAM, compare_histogram);
	printf("%s: %u worse, %u changed otherwise\n",
	       comparison.regression_count ? "REGRESSION" : "NO REGRESSION", comparison.regression_count,
	       comparison.change_count);
	return verdict_get_exit_status(comparison.regression_count ? VERDICT_FAIL : VERDICT_PASS);
}
