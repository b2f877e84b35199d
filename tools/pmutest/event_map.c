#include "event_map.h"

#include <stdlib.h>

#include "cli.h"

#define MAPFILE_NAME "mapfile.csv"
#define MAX_FILE_MIB 16
#define UTF8_BOM     "\xef\xbb\xbf"

#define MODEL_COUNT    256
#define STEPPING_COUNT 16
#define ALL_STEPPINGS  0xffff

enum column {
	COLUMN_FAMILY_MODEL,
	COLUMN_VERSION,
	COLUMN_FILENAME,
	COLUMN_EVENT_TYPE,
	COLUMN_CORE_TYPE,
	COLUMN_NATIVE_MODEL
};

struct mapfile {
	char *path;
	guint line_number;
	const char *directory; /* canonical; lists outside it are ignored */
	const char *cpu_model;
	bool has_list_in_directory; /* some row names a list in `directory`, for any CPU */
	char *missing_path;   /* the first list in `directory` that is for `cpu_model` and does not exist */
	GHashTable *assigned; /* "VENDOR-FAMILY@TYPE" to each model's steppings that earlier rows match */
	GPtrArray *lists;
};

char *read_event_file(const char *path)
{
	g_autofree char *text = NULL;
	GError *error = NULL;
	gsize size;

	if (require_file("the event list", path) > (goffset)MAX_FILE_MIB << 20)
		die("the event list %s is larger than %d MiB", path, MAX_FILE_MIB);
	if (!g_file_get_contents(path, &text, &size, &error))
		die("cannot read the event list %s: %s", path, error->message);
	if (strlen(text) != size)
		die("cannot read the event list %s: it contains NUL bytes; save it as UTF-8", path);
	return g_strdup(text + (g_str_has_prefix(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0));
}

static G_NORETURN void die_invalid_column(const struct mapfile *map, const char *column, const char *value,
					  const char *expected)
{
	die("%s line %u: %s is '%s'; expected %s", map->path, map->line_number, column, value, expected);
}

static void clear_cpu_range(void *element)
{
	struct cpu_range *range = element;

	g_free(range->family);
	g_free(range->models);
}

static void free_event_list(void *element)
{
	struct event_list *list = element;

	g_free(list->path);
	g_free(list->core_type);
	g_array_unref(list->cpu_ranges);
	g_free(list);
}

static struct event_list *find_or_add_list(GPtrArray *lists, const char *path, const char *core_type)
{
	struct event_list *list;

	for (guint i = 0; i < lists->len; i++) {
		list = lists->pdata[i];
		if (g_str_equal(list->path, path) && !g_strcmp0(list->core_type, core_type))
			return list;
	}
	list = g_new(struct event_list, 1);
	*list = (struct event_list){ g_strdup(path), g_strdup(core_type),
				     g_array_new(FALSE, FALSE, sizeof(struct cpu_range)) };
	g_array_set_clear_func(list->cpu_ranges, clear_cpu_range);
	g_ptr_array_add(lists, list);
	return list;
}

static char *format_range(const char *prefix, guint first, guint last)
{
	return first == last ? g_strdup_printf("%s%X", prefix, first)
			     : g_strdup_printf("%s%X..%X", prefix, first, last);
}

static void add_cpu_range(struct event_list *list, const char *family, char *models)
{
	struct cpu_range range = { g_strdup(family), models };

	g_array_append_val(list->cpu_ranges, range);
}

static void add_stepping_ranges(struct event_list *list, const char *family, guint model, guint steppings)
{
	g_autofree char *prefix = g_strdup_printf("%X:", model);

	for (guint first = 0, last; first < STEPPING_COUNT; first = last + 1) {
		last = first;
		if (!(steppings >> first & 1))
			continue;
		while (steppings >> (last + 1) & 1)
			last++;
		add_cpu_range(list, family, format_range(prefix, first, last));
	}
}

static void add_model_ranges(struct event_list *list, const char *family, const guint16 *steppings)
{
	for (guint first = 0, last; first < MODEL_COUNT; first = last + 1) {
		last = first;
		if (steppings[first] != ALL_STEPPINGS) {
			add_stepping_ranges(list, family, first, steppings[first]);
			continue;
		}
		while (last + 1 < MODEL_COUNT && steppings[last + 1] == ALL_STEPPINGS)
			last++;
		add_cpu_range(list, family, format_range("", first, last));
	}
}

/* Returns a mask of the steppings of `model` that `pattern` matches, as MODEL or as MODEL-STEPPING. */
static guint16 match_steppings(const GRegex *pattern, guint model)
{
	char text[sizeof("FF-F")];
	guint16 steppings = 0;

	g_snprintf(text, sizeof(text), "%X", model);
	if (g_regex_match(pattern, text, 0, NULL))
		return ALL_STEPPINGS;
	if (!strchr(g_regex_get_pattern(pattern), '-'))
		return 0;
	for (guint stepping = 0; stepping < STEPPING_COUNT; stepping++) {
		g_snprintf(text, sizeof(text), "%X-%X", model, stepping);
		steppings |= g_regex_match(pattern, text, 0, NULL) << stepping;
	}
	return steppings;
}

/* Sets `steppings` for the CPUs that match `pattern` and no earlier row. Returns whether any CPU does. */
static bool assign_models(struct mapfile *map, const char *family, const char *core_type,
			  const GRegex *pattern, guint16 *steppings)
{
	g_autofree char *key = g_strconcat(family, "@", core_type, NULL);
	guint16 *assigned = g_hash_table_lookup(map->assigned, key);
	bool has_match = false;

	if (!assigned) {
		assigned = g_new0(guint16, MODEL_COUNT);
		g_hash_table_insert(map->assigned, g_steal_pointer(&key), assigned);
	}
	for (guint model = 0; model < MODEL_COUNT; model++) {
		g_autofree char *cpu_model = g_strdup_printf("%s-%X", family, model);

		if (map->cpu_model && g_ascii_strcasecmp(cpu_model, map->cpu_model) != 0)
			continue;
		steppings[model] = match_steppings(pattern, model) & ~assigned[model];
		assigned[model] |= steppings[model];
		has_match |= steppings[model] != 0;
	}
	return has_match;
}

static guint64 parse_hex_column(const struct mapfile *map, const char *column, const char *text, guint64 max)
{
	guint64 value;

	if (!text || g_ascii_strncasecmp(text, "0x", 2) != 0 ||
	    !g_ascii_string_to_unsigned(text + 2, 16, 0, max, &value, NULL))
		die_invalid_column(map, column, text ? text : "", "a hexadecimal field of CPUID leaf 0x1A");
	return value;
}

static char *parse_core_type(const struct mapfile *map, char **columns)
{
	guint64 type = parse_hex_column(map, "Core Type", columns[COLUMN_CORE_TYPE], 0xff);

	return g_strdup_printf(
		"%02lX%06lX", type,
		parse_hex_column(map, "Native Model ID", columns[COLUMN_NATIVE_MODEL], 0xffffff));
}

static bool is_in_directory(const char *path, const char *directory)
{
	size_t length = strlen(directory);

	return g_str_has_prefix(path, directory) && (!path[length] || path[length] == '/');
}

static void parse_row(struct mapfile *map, char **columns)
{
	bool is_hybrid = !g_ascii_strcasecmp(columns[COLUMN_EVENT_TYPE], "hybridcore");

	if (!is_hybrid && g_ascii_strcasecmp(columns[COLUMN_EVENT_TYPE], "core") != 0)
		return;

	const char *identifier = columns[COLUMN_FAMILY_MODEL];
	g_auto(GStrv) components = g_strsplit(identifier, "-", 3);

	if (!g_regex_match_simple("^[A-Za-z]+-[1-9][0-9]{0,2}-.", identifier, G_REGEX_RAW, 0))
		die_invalid_column(map, "Family-model", identifier,
				   "VENDOR-FAMILY-MODEL, such as GenuineIntel-6-8F");

	g_autofree char *anchored = g_strdup_printf("^(?:%s)$", components[2]);
	g_autoptr(GRegex) pattern = g_regex_new(anchored, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);

	if (!pattern)
		die_invalid_column(map, "Family-model", identifier, "a valid regular expression");
	if (!g_strcmp0(columns[COLUMN_FILENAME], ""))
		die_invalid_column(map, "Filename", "", "the path of a list");

	g_autofree char *family = g_strconcat(components[0], "-", components[1], NULL);
	g_autofree char *core_type = is_hybrid ? parse_core_type(map, columns) : NULL;
	g_autofree char *root = g_path_get_dirname(map->path);
	g_autofree char *joined = g_build_filename(root, columns[COLUMN_FILENAME], NULL);
	g_autofree char *path = g_canonicalize_filename(joined, NULL);
	guint16 steppings[MODEL_COUNT] = { 0 };
	bool has_match = assign_models(map, family, core_type, pattern, steppings);

	if (!is_in_directory(path, map->directory))
		return;
	map->has_list_in_directory = true;
	if (has_match && g_file_test(path, G_FILE_TEST_EXISTS))
		add_model_ranges(find_or_add_list(map->lists, path, core_type), family, steppings);
	else if (has_match && !map->missing_path)
		map->missing_path = g_steal_pointer(&path);
}

/* Removes the spaces and the quotation marks around a CSV field. */
static void strip_column(char *column)
{
	g_strstrip(g_strdelimit(column, "\"", ' '));
}

static void parse_mapfile(struct mapfile *map)
{
	g_autofree char *text = read_event_file(map->path);
	g_autoptr(GHashTable) assigned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", text, G_REGEX_RAW, 0);

	map->assigned = assigned;
	for (char **line = lines; *line; line++) {
		g_auto(GStrv) columns = g_strsplit(g_strstrip(*line), ",", -1);

		map->line_number++;
		if (!**line || **line == '#')
			continue;
		if (g_strv_length(columns) <= COLUMN_EVENT_TYPE)
			die_invalid_column(map, "the row", *line, "Family-model,Version,Filename,EventType");
		for (char **column = columns; *column; column++)
			strip_column(*column);
		parse_row(map, columns);
	}
	map->assigned = NULL;
}

/* Searches `directory`, the x86 directory of a pmu-events tree, then the parents of one CPU's directory. */
static char *find_mapfile(const char *directory)
{
	static const char *const locations[] = { ".", "x86", "arch/x86", "..", "../.." };

	for (size_t i = 0; i < G_N_ELEMENTS(locations); i++) {
		g_autofree char *path = g_build_filename(directory, locations[i], MAPFILE_NAME, NULL);

		if (g_file_test(path, G_FILE_TEST_EXISTS))
			return g_canonicalize_filename(path, NULL);
	}
	return NULL;
}

GPtrArray *find_event_lists(const char *directory, const char *cpu_model)
{
	GError *error = NULL;
	g_autoptr(GDir) listing = g_dir_open(directory, 0, &error);
	g_autofree char *canonical = realpath(directory, NULL);

	if (!listing)
		die("--events: %s", error->message);

	struct mapfile map = { .path = find_mapfile(canonical),
			       .directory = canonical,
			       .cpu_model = cpu_model,
			       .lists = g_ptr_array_new_with_free_func(free_event_list) };

	if (map.path)
		parse_mapfile(&map);
	if (!map.has_list_in_directory)
		find_or_add_list(map.lists, directory, NULL);
	else if (!map.lists->len && map.missing_path)
		die("--events: %s names the list %s, which does not exist", map.path, map.missing_path);
	else if (!map.lists->len)
		die("--events: according to %s, no list in %s is for %s", map.path, directory,
		    cpu_model ? cpu_model : "any CPU");
	g_free(map.path);
	g_free(map.missing_path);
	return map.lists;
}
