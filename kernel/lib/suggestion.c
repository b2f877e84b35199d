#include "lib/suggestion.h"

#define COMPARED_LENGTH 64

/*
 * Returns the number of insertions, deletions, substitutions and adjacent transpositions from `a` to `b`,
 * ignoring case.
 */
static unsigned compute_edit_distance(struct span a, struct span b)
{
	u8 rows[3][COMPARED_LENGTH + 1] = { 0 };

	a.length = min_u64(a.length, COMPARED_LENGTH);
	b.length = min_u64(b.length, COMPARED_LENGTH);
	for (size_t j = 0; j <= b.length; j++)
		rows[0][j] = j;

	for (size_t i = 1; i <= a.length; i++) {
		u8 *row = rows[i % 3];
		const u8 *previous_row = rows[(i + 2) % 3];
		const u8 *second_previous_row = rows[(i + 1) % 3];
		char a_character = to_lower(a.start[i - 1]);

		row[0] = i;
		for (size_t j = 1; j <= b.length; j++) {
			char b_character = to_lower(b.start[j - 1]);

			row[j] = min_u64(min_u64(previous_row[j], row[j - 1]) + 1,
					 previous_row[j - 1] + (a_character != b_character));
			if (i > 1 && j > 1 && a_character == to_lower(b.start[j - 2]) &&
			    b_character == to_lower(a.start[i - 2]))
				row[j] = min_u64(row[j], second_previous_row[j - 2] + 1);
		}
	}
	return rows[a.length % 3][b.length];
}

static bool is_substring(struct span needle, struct span haystack)
{
	for (; needle.length <= haystack.length; haystack = span_skip(haystack, 1)) {
		if (!memcmp(needle.start, haystack.start, needle.length))
			return true;
	}
	return false;
}

void suggestion_add_candidate(struct suggestion *suggestion, const char *word)
{
	struct span candidate = span_from_string(word);
	unsigned distance = 2 * compute_edit_distance(suggestion->input, candidate);

	/* A substring, such as "off" for "poweroff", ranks between candidates at edit distances 1 and 2. */
	if (suggestion->input.length >= 3 && is_substring(suggestion->input, candidate))
		distance = min_u64(distance, 3);

	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = word;
		suggestion->distance = distance;
	}
}
