/* A cpuset is a bitmap of CPU indices. A zeroed structure is the empty set. */
#pragma once

#include "lib/format.h"
#include "lib/string.h"

#define MAX_CPUS 4096

struct cpuset {
	u64 words[MAX_CPUS / 64];
};

static inline bool cpuset_has(const struct cpuset *set, unsigned cpu)
{
	return set->words[cpu / 64] & BIT(cpu % 64);
}

static inline void cpuset_add(struct cpuset *set, unsigned cpu)
{
	set->words[cpu / 64] |= BIT(cpu % 64);
}

static inline void cpuset_remove(struct cpuset *set, unsigned cpu)
{
	set->words[cpu / 64] &= ~BIT(cpu % 64);
}

/* Returns the lowest index in `set` that is at least `from`, or MAX_CPUS if there is none. */
unsigned cpuset_find_next(const struct cpuset *set, unsigned from);

static inline bool cpuset_is_empty(const struct cpuset *set)
{
	return cpuset_find_next(set, 0) == MAX_CPUS;
}

unsigned cpuset_count_cpus(const struct cpuset *set);
void cpuset_merge(struct cpuset *set, const struct cpuset *other);
void cpuset_intersect(struct cpuset *set, const struct cpuset *other);
void cpuset_subtract(struct cpuset *set, const struct cpuset *other);

/* These functions parse and format CPU lists such as "0-3,8". The empty set is "none". */
bool cpuset_parse(struct cpuset *set, struct span list);
void text_add_cpuset(struct text *text, const struct cpuset *set);
