/* Finds the valid word with the smallest edit distance from a mistyped one. */
#pragma once

#include "lib/string.h"

/*
 * Initialize `input`, add every valid word as a candidate, then read `best`, which is NULL without
 * candidates.
 */
struct suggestion {
	struct span input;
	const char *best;
	unsigned distance;
};

void suggestion_add_candidate(struct suggestion *suggestion, const char *word);
