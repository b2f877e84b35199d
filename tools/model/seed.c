#include "model/seed.h"

#include <glib.h>

static u64 seed;

/* Applies the finaliser of SplitMix64 to `value`. */
static u64 mix_bits(u64 value)
{
	value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
	return value ^ (value >> 31);
}

void seed_set(u64 value)
{
	seed = value;
}

u64 seed_get(void)
{
	return seed;
}

/*
 * Each group of `choices` consecutive seeds cycles through all values. The starting value is a hash of `name`
 * and the group, so choices with different names are uncorrelated.
 */
unsigned get_seeded_choice(const char *name, unsigned choices)
{
	const u64 group = (seed - 1) / choices, offset = (seed - 1) % choices;

	return (mix_bits(g_str_hash(name) + group * GOLDEN_RATIO) % choices + offset) % choices;
}

void seed_cpu(struct cpu *cpu)
{
	cpu->random_state = mix_bits(mix_bits(seed) + cpu->index);
}

u64 get_random(struct cpu *cpu, u64 limit)
{
	cpu->random_state += GOLDEN_RATIO;
	return (unsigned __int128)mix_bits(cpu->random_state) * limit >> 64;
}
