/* Matches shell patterns with * and ?, ignoring case. */
#pragma once

#include "lib/string.h"

bool glob_match(struct span pattern, const char *name);

/*
 * Returns whether `list`, such as "count.*,-count.far", selects `name`. No exclusion (a pattern after "-")
 * may match, and an inclusion must match if `list` has any. An empty list therefore selects every name.
 */
bool glob_list_selects(const char *list, const char *name);
