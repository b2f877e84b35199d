#include "model/catalog.h"

#include <string.h>

#include "model/machine/cpuid.h"
#include "model/machine/machine.h"

extern const struct catalog_entry *const __start_model_catalog[], *const __stop_model_catalog[];

static int compare_names(const void *a, const void *b)
{
	const struct catalog_entry *const *left = a, *const *right = b;

	return strcmp((*left)->name, (*right)->name);
}

GPtrArray *catalog_list(enum catalog_kind kind)
{
	GPtrArray *list = g_ptr_array_new();

	for (const struct catalog_entry *const *entry = __start_model_catalog; entry < __stop_model_catalog;
	     entry++)
		if ((*entry)->kind == kind)
			g_ptr_array_add(list, (void *)*entry);
	g_ptr_array_sort(list, compare_names);
	return list;
}

const struct catalog_entry *catalog_find(enum catalog_kind kind, const char *name)
{
	g_autoptr(GPtrArray) list = catalog_list(kind);

	for (unsigned i = 0; i < list->len; i++) {
		const struct catalog_entry *entry = list->pdata[i];

		if (g_ascii_strcasecmp(entry->name, name) == 0)
			return entry;
	}
	return NULL;
}

char *catalog_check(const char *const *arguments, unsigned cpus, unsigned core_threads)
{
	static struct settings settings;
	char *error = settings_parse(arguments, cpus, &settings);

	if (!error)
		error = machine_check_settings(&settings, core_threads);
	g_array_unref(settings.injections);
	return error;
}

const struct profile *catalog_load_profile(const char *profile_name, const char *dump_path, char **error)
{
	if (dump_path)
		return load_profile_from_dump(dump_path, error);

	const struct catalog_entry *entry = catalog_find(CATALOG_PROFILE, profile_name);

	if (!entry)
		*error = g_strdup_printf("there is no CPU profile '%s'; see 'pmutest list cpus'",
					 profile_name);
	return (const struct profile *)entry;
}

unsigned catalog_count_core_types(const struct profile *profile)
{
	unsigned count = 0;

	while (count < MAX_CORE_TYPES && profile->core_types[count].leaf_count)
		count++;
	return count;
}

guint32 catalog_get_microcode(const struct profile *profile)
{
	return profile->microcode;
}

void catalog_read_cpuid(const struct profile *profile, unsigned core_type, guint32 leaf, guint32 subleaf,
			guint32 registers[4])
{
	struct cpu cpu = { .core_type = &profile->core_types[core_type] };
	struct cpuid value = get_profile_cpuid(&cpu, leaf, subleaf);

	memcpy(registers, &value, sizeof(value));
}

char *catalog_get_cpu_model(const char *profile_name, const char *dump_path)
{
	g_autofree char *error = NULL;
	const struct profile *profile = catalog_load_profile(profile_name, dump_path, &error);

	if (!profile)
		return NULL;

	struct cpu cpu = { .core_type = profile->core_types };
	const struct cpuid leaf = get_profile_cpuid(&cpu, LEAF_VENDOR, 0);
	const u32 vendor[] = { leaf.ebx, leaf.edx, leaf.ecx, 0 };

	cpuid_identify_cpu(&cpu);
	return g_strdup_printf("%s-%u-%X", (const char *)vendor, cpu.family, cpu.model);
}
