#include "modes/catalog.h"

#include "harness/registry.h"
#include "measure/workload.h"
#include "modes/experiment/experiment.h"

#define MAX_ROW_SIZE 2048

static PRINTF(2, 3) void emit_row(catalog_row_callback *on_row, const char *format, ...)
{
	TEXT(line, MAX_ROW_SIZE);
	va_list arguments;

	va_start(arguments, format);
	text_vadd(&line, format, arguments);
	va_end(arguments);
	on_row(line.data);
}

static void list_tests(catalog_row_callback *on_row)
{
	const struct test_case *test;

	on_row("TEST\tKIND\tCLAIM\tSOURCE");
	for (size_t i = 0; (test = get_test(i)); i++)
		emit_row(on_row, "%s\t%s\t%s\t%s", test->name, test->measurement_only ? "observes" : "checks",
			 test->claim, test->source ? test->source : "-");
}

static void list_events(catalog_row_callback *on_row)
{
	on_row("EVENT\tCOUNTS");
	for (enum event_id event = 0; event < EV_COUNT; event++)
		emit_row(on_row, "%s\t%s", event_get_name(event), event_get_summary(event));
	for (size_t i = 0; get_event_alias(i); i++)
		emit_row(on_row, "%s\t%s", get_event_alias(i)->name, get_event_alias(i)->summary);
}

static void list_workloads(catalog_row_callback *on_row)
{
	const struct workload *workload;

	on_row("WORKLOAD\tINSTRUCTIONS\tBRANCHES\tITERATION");
	for (size_t i = 0; (workload = get_workload(i)); i++)
		emit_row(on_row, "%s\t%lu\t%lu\t%s", workload->name,
			 workload->events_per_iteration[EV_INSTRUCTIONS],
			 workload->events_per_iteration[EV_BRANCHES], workload->summary);
}

static void add_cpu_match(struct text *text, const struct cpu_match *match)
{
	if (match->core)
		text_add(text, " %s", core_get_name(match->core));
	else
		text_add(text, " family %02Xh", match->family);
	if (match->last_model)
		text_add(text, " model %02Xh", match->first_model);
	if (match->last_model > match->first_model)
		text_add(text, "-%02Xh", match->last_model);
	for_each_bit(stepping, match->steppings)
		text_add(text, "%s%lu", stepping == find_first_bit(match->steppings) ? " stepping " : "/",
			 stepping);
	if (match->fixed_in_microcode)
		text_add(text, " before microcode 0x%x", match->fixed_in_microcode);
	if (match->needs_precise_retire)
		text_add(text, " with PreciseRetirePmc2Manual");
}

static bool has_core_type(const struct erratum *erratum, const struct cpu_match *match)
{
	return erratum_has_core_type(erratum, &(struct cpu_info){ .core = match->core });
}

/* Adds each listing of `erratum` to `cpu_models`, and its vendor's id to `vendor_ids`. */
static void add_affected_cpu_models(const struct erratum *erratum, struct text *cpu_models,
				    struct text *vendor_ids)
{
	const char *previous_id = "";

	for_each_listing(listing, erratum) {
		const char *separator = "";

		text_add(cpu_models, "%s%s:", cpu_models->length ? "; " : "", listing->vendor_id ?: "no id");
		for_each_cpu_match(match, listing->cpus) {
			if (!has_core_type(erratum, match))
				continue;
			text_add(cpu_models, "%s", separator);
			add_cpu_match(cpu_models, match);
			separator = ",";
		}
		if (listing->vendor_id && !string_equals(listing->vendor_id, previous_id))
			text_add(vendor_ids, "%s%s", vendor_ids->length ? " " : "", listing->vendor_id);
		previous_id = listing->vendor_id ?: "";
	}
}

/* Returns the name of the test that tries to reproduce `erratum`, or "-". */
static const char *find_erratum_test(const struct erratum *erratum)
{
	const struct test_case *test;
	TEXT(name, 64);

	text_add(&name, "errata.%s", erratum->id);
	for (size_t i = 0; (test = get_test(i)); i++)
		if (string_equals(test->name, erratum->test ?: name.data))
			return test->name;
	return "-";
}

/* Emits the row of erratum `id`. With a `cpu_info`, its ids are reduced to that CPU's own. */
static void emit_erratum(enum erratum_id id, const struct cpu_info *cpu_info, catalog_row_callback *on_row)
{
	const struct erratum *erratum = &errata[id];
	const char *documents =
		id < FIRST_INTEL_ERRATUM ? "AMD revision guides" : "Intel specification updates";
	TEXT(cpu_models, MAX_ROW_SIZE);
	TEXT(vendor_ids, 256);

	add_affected_cpu_models(erratum, &cpu_models, &vendor_ids);

	const char *ids = cpu_info ? erratum_get_vendor_id(id, cpu_info) : vendor_ids.data;
	const char *models = !cpu_info			       ? cpu_models.data
			     : erratum_is_listed(id, cpu_info) ? "this model"
							       : "other models of this core";

	emit_row(on_row, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s", erratum->id, models, erratum->symptom,
		 erratum->workaround ?: "none", erratum->source ?: documents, ids && *ids ? ids : "-",
		 find_erratum_test(erratum), erratum->trigger ?: "-");
}

void catalog_list_errata(const struct cpu_info *cpus, size_t cpu_count, catalog_row_callback *on_row)
{
	on_row("ERRATUM\tPARTS\tSYMPTOM\tWORKAROUND\tSOURCE\tIDS\tTEST\tTRIGGER");
	for (enum erratum_id id = 0; id < ERRATUM_COUNT; id++) {
		size_t i = 0;

		while (i < cpu_count && !erratum_applies(id, &cpus[i]))
			i++;
		if (i < cpu_count || !cpus)
			emit_erratum(id, cpus ? &cpus[i] : NULL, on_row);
	}
}

void catalog_list_rows(const char *table_name, catalog_row_callback *on_row)
{
	if (string_equals(table_name, "tests"))
		list_tests(on_row);
	else if (string_equals(table_name, "events"))
		list_events(on_row);
	else if (string_equals(table_name, "workloads"))
		list_workloads(on_row);
	else if (string_equals(table_name, "errata"))
		catalog_list_errata(NULL, 0, on_row);
}

bool catalog_check_options(const struct options *options, struct text *error)
{
	/* The host command has already checked the workload file, and has given its name an extension. */
	bool has_file = strchr(options->workload, '.');
	struct experiment experiment;

	return check_test_selection(options, error) &&
	       experiment_parse(&experiment, options, has_file, NULL, error);
}
