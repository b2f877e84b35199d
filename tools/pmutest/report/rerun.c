#include "rerun.h"

#include <errno.h>

#include "cli.h"
#include "lib/glob.h"
#include "qemu.h"

#define MODEL_BRAND_PREFIX "PMU model "

static const struct machine_flags *run_flags;
static const char *run_workload_path;

void set_rerun_machine(const struct machine_flags *flags, const char *workload_path)
{
	run_flags = flags;
	run_workload_path = workload_path;
}

static void append_word(GString *out, const char *prefix, const char *value)
{
	g_autofree char *word = quote_shell_word(value);
	g_autofree char *printable = escape_unprintable(word);

	g_string_append_printf(out, "%s%s%s", out->len ? " " : "", prefix, printable);
}

static void append_option(GString *out, const char *key, const char *value)
{
	g_autofree char *prefix = g_strconcat(key, "=", NULL);

	append_word(out, prefix, value);
}

static void append_number_option(GString *out, const char *key, guint64 value)
{
	g_string_append_printf(out, " %s=%lu", key, value);
}

/* In a soak, selects the round in which `test` first failed, or else the rounds in which the log ends. */
static void append_stimulus(GString *out, const struct log *log, const struct test *test)
{
	const char *stimulus = record_find_value(log->options, "stimulus");

	for_each_item(struct record, record, test->records) {
		if ((record_has_kind(record, LOG_KIND_SOAK) || record_has_kind(record, LOG_KIND_FAILED)) &&
		    record_find_value(record, "stimulus")) {
			append_option(out, "stimulus", record_find_value(record, "stimulus"));
			return;
		}
	}
	if (!stimulus)
		return;
	if (test != log->running || !log->first_round) {
		append_option(out, "stimulus", stimulus);
		return;
	}
	/* Round N of a soak uses the value of stimulus= plus N - 1. */
	append_number_option(out, "stimulus", g_ascii_strtoull(stimulus, NULL, 10) + log->first_round - 1);
	if (log->last_round > log->first_round)
		append_number_option(out, "repeat", log->last_round - log->first_round + 1);
}

char *format_rerun_options(const struct log *log, const struct test *test)
{
	static const char *const replaced_keys[] = { "tests",	 "require",  "repeat",
						     "duration", "stimulus", NULL };
	const char *required = record_find_value(log->options, "require");
	GString *out = g_string_new(NULL);

	if (!g_str_has_prefix(test->name, "experiment."))
		append_option(out, "tests", test->name);
	if (required && glob_list_selects(required, test->name))
		append_option(out, "require", test->name);
	if (log->options) {
		for_each_field(field, log->options) {
			bool is_host_file = run_workload_path && g_str_equal(field->key, "workload");

			if (!g_strv_contains(replaced_keys, field->key))
				append_option(out, field->key,
					      is_host_file ? run_workload_path : field->value);
		}
	}
	append_stimulus(out, log, test);
	return g_string_free(out, FALSE);
}

static void append_flag(GString *out, const char *prefix, const char *value)
{
	if (value)
		append_word(out, prefix, value);
}

static void append_words(GString *out, const char *prefix, char **values)
{
	for (; values && *values; values++)
		append_word(out, prefix, *values);
}

static void append_run_flags(GString *out, const struct machine_flags *flags)
{
	g_string_append(out, flags->kvm ? " run --kvm" : flags->no_model ? " run --no-model" : " run");
	append_flag(out, "--cpu ", flags->profile);
	append_flag(out, "--cpuid ", flags->cpuid_dump);
	append_flag(out, "--smp ", flags->smp);
	append_flag(out, "--seed ", flags->seed);
	append_words(out, "--fault ", flags->faults);
	append_words(out, "--hazard ", flags->hazards);
	append_flag(out, "--qemu ", flags->qemu);
	append_flag(out, "--ovmf ", flags->ovmf);
	/* A disk image takes no options on the command line. */
	if (flags->image && has_extension(flags->image, "efi"))
		append_flag(out, "--image ", flags->image);
}

/* A model's log records its profile and CPU count. The guest cannot see the seed, faults or hazards. */
static void append_logged_flags(GString *out, const struct log *log)
{
	const char *brand = record_get_text(log->cpu, "brand");
	guint tested_count, cpu_count;

	g_string_append(out, " run");
	if (g_str_has_prefix(brand, MODEL_BRAND_PREFIX))
		append_flag(out, "--cpu ", brand + strlen(MODEL_BRAND_PREFIX));
	if (log_get_coverage(log, "cpus", &tested_count, &cpu_count))
		g_string_append_printf(out, " --smp %u", cpu_count);
}

char *format_rerun_command(const struct log *log, const struct test *test)
{
	g_autofree char *options = format_rerun_options(log, test);
	GString *out = g_string_new(NULL);

	append_word(out, "", program_invocation_name);
	if (run_flags)
		append_run_flags(out, run_flags);
	else if (g_str_equal(record_get_text(log->header, "platform"), "model"))
		append_logged_flags(out, log);
	else
		g_string_append(out, " image --output rerun.img");
	g_string_append_printf(out, " %s", options);
	if (run_flags && run_flags->extra_arguments && *run_flags->extra_arguments) {
		g_string_append(out, " --");
		append_words(out, "", run_flags->extra_arguments);
	}
	return g_string_free(out, FALSE);
}
