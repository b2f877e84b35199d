/*
 * The catalog lists the model's profiles, faults and hazards. A program can list and validate them without
 * QEMU by including this header and linking $(MODEL_CATALOG) and $(MODEL_LIBS).
 */
#pragma once

#include <glib.h>

enum catalog_kind { CATALOG_PROFILE, CATALOG_FAULT, CATALOG_HAZARD, CATALOG_FATAL_FAULT };

struct catalog_entry {
	enum catalog_kind kind;
	const char *name;
	const char *profile; /* example profile on which it has an effect; NULL for a profile */
	const char *summary; /* one-line description in hardware terms */
};

/* Returns the entries of `kind`, sorted by name. The caller frees the array but not its elements. */
GPtrArray *catalog_list(enum catalog_kind kind);

/* Returns the entry of `kind` called `name`, ignoring letter case, or NULL if there is none. */
const struct catalog_entry *catalog_find(enum catalog_kind kind, const char *name);

/*
 * Validates the NULL-terminated plugin `arguments` ("cpu=zen3", "fault=overcount@1", ...) for a machine of
 * `cpus` CPUs with `core_threads` threads per core, including the requirements of each fault and hazard.
 * Reads the CPUID dump if one is named. It may be called only once. Returns NULL on success, or a one-line
 * error message that the caller frees with g_free().
 */
char *catalog_check(const char *const *arguments, unsigned cpus, unsigned core_threads);

struct profile;

/* Returns the profile of `dump_path`, or else of `profile_name`. On failure, sets `*error` for g_free(). */
const struct profile *catalog_load_profile(const char *profile_name, const char *dump_path, char **error);

unsigned catalog_count_core_types(const struct profile *profile);
guint32 catalog_get_microcode(const struct profile *profile);

/* Stores EAX, EBX, ECX and EDX of a CPUID leaf of the core type with index `core_type` in `registers`. */
void catalog_read_cpuid(const struct profile *profile, unsigned core_type, guint32 leaf, guint32 subleaf,
			guint32 registers[4]);

/*
 * Returns a CPU model such as "GenuineIntel-6-8F", which the caller frees with g_free(), or NULL if the
 * profile or dump is invalid.
 */
char *catalog_get_cpu_model(const char *profile_name, const char *dump_path);
