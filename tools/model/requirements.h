/* Checks the selected faults and hazards against their REQUIRE() declarations. */
#pragma once

#include "model/settings.h"

/*
 * Returns NULL if the requirements of each injection are met on at least one CPU that it was selected for.
 * Otherwise, returns a one-line error message that the caller frees with g_free(). The CPUs must already be
 * identified.
 */
char *check_requirements(const struct settings *settings);
