/* Implements `pmutest list`. */
#include <stdio.h>
#include <unistd.h>

#include "cli.h"
#include "each.h"
#include "lib/bound.h"
#include "model/catalog.h"
#include "modes/catalog.h"

#define LISTS	   "tests|cpus|faults|hazards|errata|bounds|events|workloads|options"
#define COLUMN_GAP 2

static GPtrArray *rows;

static void add_row(const char *line)
{
	g_ptr_array_add(rows, g_strsplit(line, "\t", -1));
}

static void add_model_rows(enum catalog_kind kind)
{
	g_autoptr(GPtrArray) entries = catalog_list(kind);

	add_row(kind == CATALOG_PROFILE ? "name\tdescription" : "name\tprofile\tdescription");
	for_each_item(const struct catalog_entry, entry, entries) {
		g_autofree char *row =
			kind == CATALOG_PROFILE
				? g_strjoin("\t", entry->name, entry->summary, NULL)
				: g_strjoin("\t", entry->name, entry->profile, entry->summary, NULL);

		add_row(row);
	}
}

static void add_bound_rows(void)
{
	extern const struct bound *__start_bound_registry[], *__stop_bound_registry[];

	add_row("BOUND\tKIND\tGROSS\tBASIS");
	for (const struct bound **entry = __start_bound_registry; entry < __stop_bound_registry; entry++) {
		const struct bound *bound = *entry;
		g_autofree char *gross =
			bound->gross_percent ? g_strdup_printf("%u%%", bound->gross_percent) : g_strdup("-");
		g_autofree char *row = g_strjoin("\t", bound->name, bound_get_kind_name(bound->kind), gross,
						 bound->basis, NULL);

		add_row(row);
	}
}

static void add_option_rows(void)
{
	add_row("name");
	for (enum option option = 0; option < OPTION_COUNT; option++)
		add_row(option_get_name(option));
}

/* These select the CPU that read_profile_cpuid() reads, because a cpuid_reader takes no context. */
static const struct profile *profile;
static unsigned core_type;

static struct cpuid read_profile_cpuid(u32 leaf, u32 subleaf)
{
	guint32 registers[4];

	catalog_read_cpuid(profile, core_type, leaf, subleaf, registers);
	return (struct cpuid){ registers[0], registers[1], registers[2], registers[3] };
}

static void add_cpu_errata_rows(const char *profile_name, const char *dump_path)
{
	char *error = NULL;

	profile = catalog_load_profile(profile_name, dump_path, &error);
	if (!profile)
		die("%s", error);

	unsigned type_count = catalog_count_core_types(profile);
	g_autofree struct cpu_info *cpus = g_new(struct cpu_info, type_count);

	for (core_type = 0; core_type < type_count; core_type++) {
		cpu_info_identify(&cpus[core_type], read_profile_cpuid);
		cpus[core_type].microcode = catalog_get_microcode(profile);
	}
	catalog_list_errata(cpus, type_count, add_row);
}

static void add_rows(const char *table_name)
{
	if (g_strv_contains((const char *[]){ "tests", "errata", "events", "workloads", NULL }, table_name))
		catalog_list_rows(table_name, add_row);
	else if (g_str_equal(table_name, "bounds"))
		add_bound_rows();
	else if (g_str_equal(table_name, "cpus"))
		add_model_rows(CATALOG_PROFILE);
	else if (g_str_equal(table_name, "faults"))
		add_model_rows(CATALOG_FAULT);
	else if (g_str_equal(table_name, "hazards"))
		add_model_rows(CATALOG_HAZARD);
	else if (g_str_equal(table_name, "options"))
		add_option_rows();
	else
		die("cannot list '%s'; choose from " LISTS, table_name);
}

static void print_tab_separated(void)
{
	for (guint i = 1; i < rows->len; i++) {
		g_autofree char *line = g_strjoinv("\t", rows->pdata[i]);

		puts(line);
	}
}

/* Prints the header and the rows with aligned columns, for a terminal. */
static void print_aligned_table(void)
{
	guint column_count = g_strv_length(rows->pdata[0]);
	size_t *widths = g_new0(size_t, column_count);

	for_each_item(char *, cells, rows)
		for (guint i = 0; i + 1 < column_count && cells[i]; i++)
			widths[i] = MAX(widths[i], strlen(cells[i]) + COLUMN_GAP);
	for_each_item(char *, cells, rows) {
		for (guint i = 0; i < column_count && cells[i]; i++)
			printf("%-*s", (int)widths[i], cells[i]);
		putchar('\n');
	}
	g_free(widths);
}

int run_list_command(char **args)
{
	g_autofree char *profile_name = NULL;
	g_autofree char *dump_path = NULL;
	const GOptionEntry flags[] = {
		{ "cpu", 0, 0, G_OPTION_ARG_FILENAME, &profile_name,
		  "List only the errata of this CPU; see 'list cpus'", "PROFILE" },
		{ "cpuid", 0, 0, G_OPTION_ARG_FILENAME, &dump_path,
		  "List only the errata of the CPU in this CPUID dump", "DUMP" },
		{ 0 },
	};
	g_auto(GStrv) operands = parse_flags(
		args, LISTS, "Prints a row for each item, with tabs between the columns and the name first.",
		flags);

	if (g_strv_length(operands) != 1)
		die("list takes one of " LISTS);
	if (profile_name && dump_path)
		die("give only one of --cpu and --cpuid");
	if ((profile_name || dump_path) && !g_str_equal(operands[0], "errata"))
		die("--cpu and --cpuid apply only to 'list errata'");
	rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
	if (profile_name || dump_path)
		add_cpu_errata_rows(profile_name, dump_path);
	else
		add_rows(operands[0]);
	if (isatty(STDOUT_FILENO))
		print_aligned_table();
	else
		print_tab_separated();
	return 0;
}
