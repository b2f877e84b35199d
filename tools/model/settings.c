#include "model/settings.h"

#include <string.h>

static const char *const kind_names[] = {
	[CATALOG_PROFILE] = "profile",
	[CATALOG_FAULT] = "fault",
	[CATALOG_HAZARD] = "hazard",
	[CATALOG_FATAL_FAULT] = "mishap",
};

/* Formats an error message that quotes `text`. Control characters are escaped to keep it on one line. */
static char *format_error(const char *prefix, const char *text, const char *suffix)
{
	g_autofree char *escaped = g_strescape(text, NULL);

	return g_strdup_printf("%s '%s'%s", prefix, escaped, suffix);
}

static char *format_unknown_name_error(enum catalog_kind kind, const char *name)
{
	g_autoptr(GPtrArray) entries = catalog_list(kind);
	g_autoptr(GString) hint = g_string_new("; ");
	g_autofree char *prefix = g_strconcat("unknown ", kind_names[kind], NULL);

	if (kind == CATALOG_FAULT)
		return format_error(prefix, name, "; `pmutest list faults` names them");
	for (unsigned i = 0; i < entries->len; i++) {
		const struct catalog_entry *entry = entries->pdata[i];

		g_string_append_printf(hint, "%s%s", i ? ", " : "choose from ", entry->name);
	}
	return format_error(prefix, name, hint->str);
}

static char *parse_injection(enum catalog_kind kind, const char *text, struct settings *settings)
{
	g_auto(GStrv) fields = g_strsplit(*text ? text : " ", "@", 2);
	const struct catalog_entry *entry = catalog_find(kind, g_strstrip(fields[0]));
	guint64 cpu = 0;

	if (!entry && kind == CATALOG_FAULT)
		entry = catalog_find(CATALOG_FATAL_FAULT, fields[0]);
	if (!entry)
		return format_unknown_name_error(kind, fields[0]);
	if (fields[1] &&
	    !g_ascii_string_to_unsigned(g_strstrip(fields[1]), 10, 0, settings->cpus - 1, &cpu, NULL)) {
		g_autofree char *range = g_strdup_printf(": the CPUs are 0 to %u", settings->cpus - 1);

		return format_error("no such CPU in", text, range);
	}

	const struct selected_injection selection = { (struct injection *)entry,
						      fields[1] ? (int)cpu : EVERY_CPU };

	g_array_append_val(settings->injections, selection);
	return NULL;
}

static char *parse_profile(const char *key, const char *value, struct settings *settings)
{
	char *error = NULL;

	if (settings->profile)
		return g_strdup("give one of cpu=PROFILE and cpuid=DUMP, once");
	if (strcmp(key, "cpuid") == 0) {
		settings->profile = load_profile_from_dump(value, &error);
		return error;
	}
	settings->profile = (const struct profile *)catalog_find(CATALOG_PROFILE, value);
	return settings->profile ? NULL : format_unknown_name_error(CATALOG_PROFILE, value);
}

static char *parse_argument(const char *argument, struct settings *settings)
{
	const char *equals = strchr(argument, '=');
	g_autofree char *key = g_strndup(argument, equals ? equals - argument : 0);
	const char *value = equals ? equals + 1 : "";

	if (strcmp(key, "cpu") == 0 || strcmp(key, "cpuid") == 0)
		return parse_profile(key, value, settings);
	if (strcmp(key, "seed") == 0) {
		if (g_ascii_string_to_unsigned(value, 10, 0, UINT64_MAX, &settings->seed, NULL))
			return NULL;
		return format_error("the seed", value, " is not a whole number below 2^64");
	}
	for (enum catalog_kind kind = CATALOG_FAULT; kind <= CATALOG_FATAL_FAULT; kind++)
		if (strcmp(key, kind_names[kind]) == 0)
			return parse_injection(kind, value, settings);
	return format_error("unknown argument", argument,
			    "; the model takes cpu=, cpuid=, seed=, fault= and hazard=");
}

char *settings_parse(const char *const *arguments, unsigned cpus, struct settings *settings)
{
	*settings = (struct settings){
		.seed = 1,
		.cpus = cpus,
		.injections = g_array_new(false, false, sizeof(struct selected_injection)),
	};
	if (cpus < 1 || cpus > MAX_CPUS)
		return g_strdup_printf("the model has 1 to %d CPUs, not %u", MAX_CPUS, cpus);
	for (; *arguments; arguments++) {
		char *error = parse_argument(*arguments, settings);

		if (error)
			return error;
	}
	return settings->profile ? NULL : g_strdup("give cpu=PROFILE or cpuid=DUMP");
}
