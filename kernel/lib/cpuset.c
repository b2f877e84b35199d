#include "lib/cpuset.h"

#include "lib/number.h"

#define WORD_COUNT (MAX_CPUS / 64)

unsigned cpuset_find_next(const struct cpuset *set, unsigned from)
{
	u64 mask = UINT64_MAX << (from % 64);

	for (unsigned word = from / 64; word < WORD_COUNT; word++, mask = UINT64_MAX) {
		if (set->words[word] & mask)
			return word * 64 + find_first_bit(set->words[word] & mask);
	}
	return MAX_CPUS;
}

unsigned cpuset_count_cpus(const struct cpuset *set)
{
	unsigned count = 0;

	for (unsigned word = 0; word < WORD_COUNT; word++)
		count += count_bits(set->words[word]);
	return count;
}

void cpuset_merge(struct cpuset *set, const struct cpuset *other)
{
	for (unsigned word = 0; word < WORD_COUNT; word++)
		set->words[word] |= other->words[word];
}

void cpuset_intersect(struct cpuset *set, const struct cpuset *other)
{
	for (unsigned word = 0; word < WORD_COUNT; word++)
		set->words[word] &= other->words[word];
}

void cpuset_subtract(struct cpuset *set, const struct cpuset *other)
{
	for (unsigned word = 0; word < WORD_COUNT; word++)
		set->words[word] &= ~other->words[word];
}

static bool add_range(struct cpuset *set, struct span range)
{
	struct span first_text;
	u64 first;

	if (!span_pop_item(&range, '-', &first_text) || !parse_number(first_text, &first))
		return false;

	u64 last = first;

	if (range.start && !parse_number(span_trim(range), &last))
		return false;
	if (first > last || last >= MAX_CPUS)
		return false;
	for (u64 cpu = first; cpu <= last; cpu++)
		cpuset_add(set, cpu);
	return true;
}

bool cpuset_parse(struct cpuset *set, struct span list)
{
	struct cpuset parsed = { 0 };
	struct span range;

	if (!span_equals(list, "none")) {
		while (span_pop_item(&list, ',', &range)) {
			if (!add_range(&parsed, range))
				return false;
		}
	}
	*set = parsed;
	return true;
}

void text_add_cpuset(struct text *text, const struct cpuset *set)
{
	const char *separator = "";
	unsigned first = cpuset_find_next(set, 0);

	if (first == MAX_CPUS)
		text_add(text, "none");
	while (first < MAX_CPUS) {
		unsigned last = first;

		while (last + 1 < MAX_CPUS && cpuset_has(set, last + 1))
			last++;
		text_add(text, "%s%u", separator, first);
		if (last > first)
			text_add(text, "-%u", last);
		separator = ",";
		first = cpuset_find_next(set, last + 1);
	}
}
