#include "boot_options.h"

#include "boot_info.h"
#include "event_lists.h"
#include "modes/catalog.h"

#define MESSAGE_SIZE		 512
#define WORKLOAD_NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"

static void assign_option(struct options *values, const char *assignment)
{
	TEXT(error, MESSAGE_SIZE);

	if (!options_parse_one(values, assignment, &error))
		die("%s", error.data);
}

/* Returns the value in `operand` if it assigns to `option`, or NULL otherwise. */
static const char *get_operand_value(enum option option, const char *operand)
{
	const char *equals = strchr(operand, '=');

	if (equals &&
	    span_equals(span_trim((struct span){ operand, equals - operand }), option_get_name(option)))
		return equals + 1;
	return NULL;
}

/*
 * Records `path` as the workload file, and returns its name on the boot volume. That name is valid on FAT and
 * has an extension, by which the kernel distinguishes it from a built-in workload.
 */
static char *register_workload_file(struct boot_options *options, const char *path)
{
	goffset size = require_file("the workload", path);
	g_autofree char *base = g_path_get_basename(path);

	if (size == 0 || size > (goffset)WORKLOAD_FILE_LIMIT)
		die("the workload %s must have a size from 1 byte to %lu KiB", path,
		    WORKLOAD_FILE_LIMIT / KIB);
	if (has_extension(path, "asm"))
		die("the workload %s is source; assemble it first, with 'nasm -f bin'", path);
	g_free(options->workload_path);
	options->workload_path = g_strdup(path);
	g_strcanon(base, WORKLOAD_NAME_CHARACTERS, '_');
	return g_strconcat(base, has_extension(base, "bin") ? "" : ".bin", NULL);
}

/* Built-in workloads have neither dots nor slashes in their names. */
static bool is_file_name(const char *workload)
{
	return strpbrk(workload, "./");
}

static char *resolve_list_events(struct boot_options *options, const char *directory, const char *events)
{
	char *resolved = resolve_events(directory, options->cpu_model, events, &options->has_unmapped_list);
	size_t length = strlen(options->values.event) + strlen(resolved);

	if (length >= OPTION_EVENT_SIZE)
		die("event= takes %zu bytes with its encodings for every CPU in %s, and the limit is %d; give "
		    "--events one CPU's directory, or name fewer events",
		    length, directory, OPTION_EVENT_SIZE - 1);
	return resolved;
}

static void parse_operand(struct boot_options *options, const char *operand, const char *event_directory)
{
	const char *workload = get_operand_value(OPTION_WORKLOAD, operand);
	const char *events = get_operand_value(OPTION_EVENT, operand);
	g_autofree char *value = NULL;

	if (workload && is_file_name(workload))
		value = register_workload_file(options, workload);
	else if (events && event_directory)
		value = resolve_list_events(options, event_directory, events);

	g_autofree char *rewritten =
		value ? g_strconcat(option_get_name(workload ? OPTION_WORKLOAD : OPTION_EVENT), "=", value,
				    NULL)
		      : NULL;

	assign_option(&options->values, rewritten ? rewritten : operand);
}

void boot_options_parse(struct boot_options *options, char **operands, const char *event_directory)
{
	TEXT(error, MESSAGE_SIZE);

	options_init(&options->values);
	options->workload_path = NULL;
	for (; *operands; operands++)
		parse_operand(options, *operands, event_directory);
	if (event_directory && !option_is_set(&options->values, OPTION_EVENT))
		die("--events looks up the names in event=, and there is none");
	if (!options_check(&options->values, &error) || !catalog_check_options(&options->values, &error))
		die("%s", error.data);
}

void boot_options_print_warnings(const struct boot_options *options, const char *event_directory)
{
	if (options->has_unmapped_list)
		print_error("warning: no mapfile.csv names %s, so its events are programmed on any CPU model",
			    event_directory);
}

void boot_options_set_default(struct boot_options *options, enum option option, const char *value)
{
	g_autofree char *assignment = g_strconcat(option_get_name(option), "=", value, NULL);

	if (!option_is_set(&options->values, option))
		assign_option(&options->values, assignment);
}

char *boot_options_format(const struct boot_options *options, char separator)
{
	GString *out = g_string_new(NULL);

	for (enum option option = 0; option < OPTION_COUNT; option++) {
		TEXT(text, 8 * OPTION_EVENT_SIZE);

		if (!option_is_set(&options->values, option))
			continue;
		text_add_option(&text, &options->values, option);
		if (text.length)
			g_string_append_printf(out, "%s%c", text.data + strlen(" "), separator);
	}
	return g_string_free(out, FALSE);
}
