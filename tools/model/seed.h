/* All variation between runs is derived from the seed. */
#pragma once

#include "model/cpu.h"

void seed_set(u64 value);
u64 seed_get(void);

/*
 * Selects one of `choices` implementations of behaviour that the vendor leaves unspecified. The result
 * depends only on the seed and `name`, and the seeds from 1 to `choices` produce every value.
 */
unsigned get_seeded_choice(const char *name, unsigned choices);

/* Like get_seeded_choice(), but seed 1, the default, always selects 0, which is the typical behaviour. */
static inline unsigned get_seeded_variant(const char *name, unsigned choices)
{
	return seed_get() == 1 ? 0 : get_seeded_choice(name, choices);
}

/* Initialises the random number generator of `cpu` from the seed and the CPU index. */
void seed_cpu(struct cpu *cpu);

/* Returns a pseudorandom number from 0 to `limit` - 1. */
u64 get_random(struct cpu *cpu, u64 limit);

static inline u64 get_random_between(struct cpu *cpu, u64 min, u64 max)
{
	return min + get_random(cpu, max - min + 1);
}

static inline bool is_one_in(struct cpu *cpu, u64 denominator)
{
	return get_random(cpu, denominator) == 0;
}
