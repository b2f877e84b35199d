/* Tests the model's branch predictor, cache, counter mask and random number generator. */
#include "case.h"

#include <glib.h>

#include "model/core/cache.h"
#include "model/core/predictor.h"
#include "model/pmu/threshold.h"
#include "model/seed.h"

#define ITERATIONS 100000

/*
 * Returns the mispredictions in ITERATIONS iterations of a loop around one indirect jump, after an equally
 * long warm-up.
 */
static unsigned count_mispredictions(unsigned target_count, bool random)
{
	enum { JUMP = 0x401000, CASES = 0x401100, LOOP_END = 0x402000, LOOP_START = 0x400f00 };
	g_autofree struct predictor *predictor = g_new0(struct predictor, 1);
	g_autoptr(GRand) generator = g_rand_new_with_seed(1);
	unsigned missed = 0;

	for (unsigned iteration = 0; iteration < 2 * ITERATIONS; iteration++) {
		const unsigned target_index = (random ? g_rand_int(generator) : iteration) % target_count;

		missed = iteration == ITERATIONS ? 0 : missed;
		missed += predictor_resolve_branch(predictor, JUMP, CASES + 32 * target_index);
		missed += predictor_resolve_branch(predictor, LOOP_END, LOOP_START);
	}
	return missed;
}

CASE(mispredicts_random_targets)
{
	assert_in_range(count_mispredictions(20, true), ITERATIONS * 0.945, ITERATIONS * 0.955);
	assert_in_range(count_mispredictions(2, true), ITERATIONS * 0.49, ITERATIONS * 0.51);
}

CASE(predicts_periodic_targets)
{
	for (unsigned target_count = 1; target_count <= 24; target_count++)
		assert_int_equal(count_mispredictions(target_count, false), 0);
}

CASE(mispredicts_returns_after_stack_overflow)
{
	g_autofree struct predictor *predictor = g_new0(struct predictor, 1);
	unsigned missed = 0;

	for (unsigned depth = 1; depth <= PREDICTOR_RETURNS + 5; depth++)
		predictor_push_return(predictor, depth);
	for (unsigned depth = PREDICTOR_RETURNS + 5; depth; depth--)
		missed += predictor_pop_return(predictor, depth);
	assert_int_equal(missed, 5);
}

/* Compares one cache set with a reference implementation, a queue in LRU order. */
CASE(evicts_least_recently_used_key)
{
	g_autoptr(GRand) generator = g_rand_new_with_seed(1);
	g_autoptr(GQueue) recent = g_queue_new();
	struct cache cache;

	cache_create(&cache, CACHE_WAYS);
	for (unsigned iteration = 0; iteration < ITERATIONS; iteration++) {
		const unsigned key = g_rand_int_range(generator, 0, 2 * CACHE_WAYS);
		const bool present = g_queue_remove(recent, GUINT_TO_POINTER(key));

		if (iteration % 10 == 0) {
			cache_evict_key(&cache, key);
			continue;
		}
		assert_int_equal(cache_touch_key(&cache, key), present);
		g_queue_push_head(recent, GUINT_TO_POINTER(key));
		g_queue_pop_nth(recent, CACHE_WAYS);
	}
	cache_destroy(&cache);
}

static u64 count_with_mask(struct counter_config config, u64 events, u64 cycles)
{
	bool level = false;

	return count_with_threshold(&config, events, cycles, &level);
}

CASE(preserves_counter_mask_identities)
{
	g_autoptr(GRand) generator = g_rand_new_with_seed(1);

	for (unsigned iteration = 0; iteration < 10000; iteration++) {
		const u64 set = iteration % 2 ? EVS(INSTRUCTIONS) : EVS_BRANCHES;
		const u64 cycles = g_rand_int_range(generator, 1, 1000),
			  events = g_rand_int_range(generator, 0, 4 * cycles);
		u64 sum = 0;

		for (u8 mask = 1; mask <= 8; mask++) {
			const struct counter_config plain = { .events = set, .threshold = mask };
			struct counter_config inverted = plain, edges = plain;
			const u64 reached = count_with_mask(plain, events, cycles);

			inverted.invert = edges.edge = true;
			assert_int_equal(reached + count_with_mask(inverted, events, cycles), cycles);
			assert_in_range(count_with_mask(edges, events, cycles), reached > 0, reached);
			sum += reached;
		}
		assert_int_equal(sum, events);
	}
}

CASE(counts_one_edge_for_constant_condition)
{
	const struct counter_config config = { .events = EVS(CYCLES), .threshold = 1, .edge = true };
	bool level = false;

	assert_int_equal(count_with_threshold(&config, 100, 100, &level), 1);
	assert_int_equal(count_with_threshold(&config, 0, 0, &level), 0);
	assert_int_equal(count_with_threshold(&config, 100, 100, &level), 0);
}

CASE(covers_all_choices_with_first_seeds)
{
	for (unsigned choices = 1; choices <= 6; choices++) {
		u64 seen = 0;

		for (u64 seed = 1; seed <= choices; seed++) {
			seed_set(seed);
			seen |= BIT(get_seeded_choice("skid", choices));
		}
		assert_int_equal(seen, make_low_mask(choices));
	}
}

CASE(derives_random_values_from_seed_and_cpu)
{
	struct cpu first = { .index = 0 }, duplicate = { .index = 0 }, other = { .index = 1 };

	seed_set(7);
	seed_cpu(&first);
	seed_cpu(&duplicate);
	seed_cpu(&other);
	const u64 value = get_random(&first, UINT64_MAX);

	assert_int_equal(get_random(&duplicate, UINT64_MAX), value);
	assert_int_not_equal(get_random(&other, UINT64_MAX), value);
}
