/* Parses the plugin's arguments. */
#pragma once

#include "model/registry.h"

struct settings {
	const struct profile *profile;
	u64 seed;
	unsigned cpus;
	GArray *injections; /* array of struct selected_injection */
};

#define EVERY_CPU (-1)

struct selected_injection {
	struct injection *injection;
	int cpu;
};

/*
 * Returns NULL on success, or a one-line error message that the caller frees with g_free(). In both cases the
 * caller must free `settings->injections`.
 */
char *settings_parse(const char *const *arguments, unsigned cpus, struct settings *settings);
