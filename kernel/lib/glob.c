#include "lib/glob.h"

/* Matching backtracks only to the last `*`, so the time is at most the product of the two lengths. */
bool glob_match(struct span pattern, const char *name)
{
	size_t index = 0;
	size_t backtrack_index = 0;
	const char *backtrack_name = NULL;

	while (*name) {
		char expected = index < pattern.length ? pattern.start[index] : '\0';

		if (expected == '*') {
			backtrack_index = ++index;
			backtrack_name = name;
		} else if (expected == '?' || to_lower(expected) == to_lower(*name)) {
			index++;
			name++;
		} else if (backtrack_name) {
			index = backtrack_index;
			name = ++backtrack_name;
		} else {
			return false;
		}
	}
	while (index < pattern.length && pattern.start[index] == '*')
		index++;
	return index == pattern.length;
}

bool glob_list_selects(const char *list, const char *name)
{
	struct span rest = span_from_string(list);
	struct span pattern;
	bool has_inclusion = false;
	bool selected = false;

	while (span_pop_item(&rest, ',', &pattern)) {
		if (span_strip_prefix(&pattern, "-")) {
			if (glob_match(pattern, name))
				return false;
		} else if (pattern.length) {
			has_inclusion = true;
			selected = selected || glob_match(pattern, name);
		}
	}
	return selected || !has_inclusion;
}
