#include "event_lists.h"

#include "cli.h"
#include "each.h"
#include "event_fields.h"
#include "event_map.h"

/* The groups are a unit, its terms and its modifiers; or a bare name and its modifiers. */
#define EVENT_PATTERN "(\\w+)/([^/]*)/:?(\\w*)|([\\w.-]+)(?::(\\w+))?"

/*
 * Maps Linux's unit names to the core types of CPUID leaf 0x1A. Only Arrow Lake, with two Atom generations,
 * has three units.
 */
static const struct core_unit {
	const char *name, *core_type, *core_type_with_lowpower;
} core_units[] = {
	{ "cpu", NULL, NULL },
	{ "cpu_core", "40", "40" },
	{ "cpu_atom", "20", "20000003" },
	{ "cpu_lowpower", "20000002", "20000002" },
};

struct loaded_list {
	const struct event_list *list;
	GPtrArray *events; /* struct event_definition of each name that may be in event= */
	guint event_count; /* number of events in the list */
	bool has_lowpower_unit;
};

/* This holds one event of event= and the encodings found for it. */
struct lookup {
	const char *name;
	const struct core_unit *unit;
	bool is_precise;
	GPtrArray *variants;
	char *error_message; /* error of the first unusable definition */
};

struct variant {
	char *terms;
	GString *cpus;	    /* the value of cpuid=; empty for any CPU */
	const char *family; /* last family appended to `cpus` */
};

static const struct core_unit *find_core_unit(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(core_units); i++)
		if (!g_ascii_strcasecmp(name, core_units[i].name))
			return &core_units[i];
	return NULL;
}

static void free_event_definition(void *element)
{
	struct event_definition *event = element;

	json_object_unref(event->fields);
	g_free(event->path);
	g_free(event);
}

/* Linux's files are arrays, and Intel's wrap the array in Events. Returns NULL for other objects. */
static JsonArray *get_event_array(const struct event_list *list, JsonNode *root, const char *path)
{
	if (root && JSON_NODE_HOLDS_OBJECT(root)) {
		root = json_object_get_member(json_node_get_object(root), "Events");
		if (!root)
			return NULL;
		if (!list->cpu_ranges->len)
			die("no mapfile.csv names %s, so its CPU and core type are unknown; keep it in Intel's tree",
			    path);
	}
	if (!root || !JSON_NODE_HOLDS_ARRAY(root))
		die("%s: expected an array of events, at the top level or in Events", path);
	return json_node_get_array(root);
}

static void load_file(struct loaded_list *loaded, const char *path, const char *requested_events)
{
	g_autoptr(JsonParser) parser = json_parser_new_immutable();
	g_autofree char *text = read_event_file(path);
	GError *error = NULL;

	if (!json_parser_load_from_data(parser, text, -1, &error))
		die("cannot read the event list %s: %s", path, error->message);

	JsonArray *array = get_event_array(loaded->list, json_parser_get_root(parser), path);

	for (guint i = 0; array && i < json_array_get_length(array); i++) {
		JsonNode *node = json_array_get_element(array, i);

		if (!JSON_NODE_HOLDS_OBJECT(node))
			die("%s: element %u of the event array is not an object", path, i);

		struct event_definition event = { json_node_get_object(node), (char *)path };
		const char *name = get_string_field(&event, "EventName");

		/* Metrics have no EventName. */
		if (!name)
			continue;
		loaded->event_count++;
		loaded->has_lowpower_unit |= !g_strcmp0(get_string_field(&event, "Unit"), "cpu_lowpower");
		if (!strcasestr(requested_events, name))
			continue;
		event = (struct event_definition){ json_node_dup_object(node), g_strdup(path) };
		g_ptr_array_add(loaded->events, g_memdup2(&event, sizeof(event)));
	}
}

static struct loaded_list *load_list(const struct event_list *list, const char *requested_events)
{
	struct loaded_list *loaded = g_new(struct loaded_list, 1);
	g_autoptr(GDir) listing = g_dir_open(list->path, 0, NULL);

	*loaded = (struct loaded_list){ .list = list,
					.events = g_ptr_array_new_with_free_func(free_event_definition) };
	if (!listing)
		load_file(loaded, list->path, requested_events);
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		g_autofree char *path = g_build_filename(list->path, name, NULL);

		if (has_extension(name, "json") && name[0] != '.')
			load_file(loaded, path, requested_events);
	}
	if (!loaded->event_count)
		die("--events: %s holds no JSON event list; give Intel's perfmon tree, Linux's pmu-events tree, "
		    "or one CPU's directory in either",
		    list->path);
	return loaded;
}

static void free_loaded_list(void *element)
{
	g_ptr_array_unref(((struct loaded_list *)element)->events);
	g_free(element);
}

static void free_variant(void *element)
{
	struct variant *variant = element;

	g_free(variant->terms);
	g_string_free(variant->cpus, TRUE);
	g_free(variant);
}

static struct variant *find_or_add_variant(GPtrArray *variants, const char *terms)
{
	for_each_item(struct variant, variant, variants)
		if (g_str_equal(variant->terms, terms))
			return variant;

	struct variant variant = { .terms = g_strdup(terms), .cpus = g_string_new(NULL) };

	g_ptr_array_add(variants, g_memdup2(&variant, sizeof(variant)));
	return variants->pdata[variants->len - 1];
}

static void add_variant_cpus(struct variant *variant, const GArray *cpu_ranges, const char *core_type)
{
	for (guint i = 0; i < MAX(cpu_ranges->len, 1); i++) {
		if (variant->cpus->len)
			g_string_append_c(variant->cpus, '+');
		if (cpu_ranges->len) {
			const struct cpu_range *range = &g_array_index(cpu_ranges, struct cpu_range, i);

			if (g_strcmp0(variant->family, range->family) != 0)
				g_string_append_printf(variant->cpus, "%s-", range->family);
			variant->family = range->family;
			g_string_append(variant->cpus, range->models);
		}
		if (core_type)
			g_string_append_printf(variant->cpus, "@%s", core_type);
	}
}

static void record_error(struct lookup *lookup, const struct event_definition *event, const char *reason)
{
	if (!lookup->error_message)
		lookup->error_message = g_strdup_printf("%s: event %s %s", event->path, lookup->name, reason);
}

/*
 * Narrows `*core_type` to the cores that also match `other`, where NULL matches any core. Returns false if
 * the intersection is empty.
 */
static bool intersect_core_types(const char **core_type, const char *other)
{
	if (!*core_type || (other && g_str_has_prefix(other, *core_type)))
		*core_type = other;
	return !other || g_str_has_prefix(*core_type, other);
}

static void search_list(struct lookup *lookup, const struct loaded_list *loaded)
{
	const char *terms_by_unit[G_N_ELEMENTS(core_units)] = { 0 };
	bool has_definition = false;

	for_each_item(struct event_definition, event, loaded->events) {
		if (g_ascii_strcasecmp(get_string_field(event, "EventName"), lookup->name) != 0)
			continue;

		const char *unit_name = get_string_field(event, "Unit");
		const struct core_unit *unit = find_core_unit(unit_name ? unit_name : "cpu");
		const char *core_type = loaded->list->core_type;
		g_autofree char *reason = NULL, *terms = NULL;

		if (!unit)
			reason = g_strdup_printf(
				"belongs to the unit %s, and pmutest programs only core counters", unit_name);
		else if (!intersect_core_types(&core_type, loaded->has_lowpower_unit
								   ? unit->core_type_with_lowpower
								   : unit->core_type) ||
			 !intersect_core_types(&core_type, lookup->unit->core_type))
			reason = g_strdup_printf("is not defined for %s", lookup->unit->name);
		else
			terms = encode_event(event, lookup->is_precise, &reason);
		if (!terms) {
			record_error(lookup, event, reason);
			continue;
		}

		const char **previous_terms = &terms_by_unit[unit - core_units];

		if (*previous_terms && !g_str_equal(*previous_terms, terms))
			die("%s: EventName %s is defined twice, as %s and as %s", event->path, lookup->name,
			    *previous_terms, terms);
		if (has_definition && (unit == core_units) != !!terms_by_unit[0])
			die("%s: EventName %s is defined both with and without a core type in Unit",
			    event->path, lookup->name);
		has_definition = true;

		struct variant *variant = find_or_add_variant(lookup->variants, terms);

		if (!*previous_terms)
			add_variant_cpus(variant, loaded->list->cpu_ranges, core_type);
		*previous_terms = variant->terms;
	}
}

/* Returns the terms of every encoding, each followed by `user_terms`; or NULL if no list has the name. */
static char *format_variants(struct lookup lookup, const GPtrArray *lists, const char *user_terms)
{
	g_autoptr(GPtrArray) variants = g_ptr_array_new_with_free_func(free_variant);

	lookup.variants = variants;
	for_each_item(struct loaded_list, loaded, lists)
		search_list(&lookup, loaded);
	if (!variants->len && lookup.error_message)
		die("%s", lookup.error_message);
	g_free(lookup.error_message);
	if (!variants->len)
		return NULL;

	GString *terms = g_string_new(NULL);

	g_string_printf(terms, "name=%s", lookup.name);
	for_each_item(struct variant, variant, variants) {
		if (variant->cpus->len)
			g_string_append_printf(terms, ",cpuid=%s", variant->cpus->str);
		g_string_append_printf(terms, ",%s%s", variant->terms, user_terms);
	}
	return g_string_free(terms, FALSE);
}

/* Returns "" for a group that did not participate in the match. */
static char *fetch_group(const GMatchInfo *match, int index)
{
	char *text = g_match_info_fetch(match, index);

	return text ? text : g_strdup("");
}

/* The name is the first term between the slashes, as in cpu/NAME,period=1000/. */
static gboolean rewrite_event(const GMatchInfo *match, GString *out, void *lists)
{
	g_autofree char *original = fetch_group(match, 0);
	g_autofree char *unit_name = fetch_group(match, 1);
	g_autofree char *body = fetch_group(match, *unit_name ? 2 : 4);
	g_autofree char *modifiers = fetch_group(match, *unit_name ? 3 : 5);
	const char *user_terms = strchrnul(body, ',');
	g_autofree char *name = g_strstrip(g_strndup(body, user_terms - body));
	struct lookup lookup = { .name = name,
				 .unit = find_core_unit(*unit_name ? unit_name : "cpu"),
				 .is_precise = strchr(modifiers, 'p') };
	g_autofree char *terms = lookup.unit ? format_variants(lookup, lists, user_terms) : NULL;

	if (terms)
		g_string_append_printf(out, "cpu/%s/%s", terms, modifiers);
	else
		g_string_append(out, original);
	return FALSE;
}

char *resolve_events(const char *directory, const char *cpu_model, const char *events, bool *is_unmapped)
{
	g_autoptr(GPtrArray) lists = find_event_lists(directory, cpu_model);
	g_autoptr(GPtrArray) loaded = g_ptr_array_new_with_free_func(free_loaded_list);
	g_autoptr(GRegex) pattern = g_regex_new(EVENT_PATTERN, G_REGEX_RAW, 0, NULL);

	for_each_item(struct event_list, list, lists) {
		g_ptr_array_add(loaded, load_list(list, events));
		*is_unmapped |= !list->cpu_ranges->len;
	}
	return g_regex_replace_eval(pattern, events, -1, 0, 0, rewrite_event, loaded, NULL);
}
