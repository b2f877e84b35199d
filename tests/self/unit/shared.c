/* An experiment that several tests share runs once on each CPU in each round. */
#include "harness/shared.h"
#include "cpu/memory.h"

#include "case.h"

void *memory_alloc(size_t size, size_t alignment)
{
	static _Alignas(CACHE_LINE) u8 memory[16 * CACHE_LINE];
	static size_t used;
	void *block = memory + used;

	used += align_up(size, alignment);
	assert_true(used <= sizeof(memory));
	return block;
}

struct result {
	u64 runs, random;
};

static u64 runs;

static void run_experiment(struct test *t, void *result)
{
	struct result *output = result;

	output->runs += ++runs;
	output->random = t->random_state++;
}

static const struct shared_experiment first_experiment = { sizeof(struct result), run_experiment },
				      second_experiment = { sizeof(struct result), run_experiment };

static struct result get_result(struct test *t, const struct shared_experiment *experiment)
{
	return *(const struct result *)get_shared_result(t, experiment);
}

CASE(runs_each_experiment_once_per_round)
{
	struct test t = { .options = &(struct options){ 0 }, .cpu = &(struct cpu){ 0 }, .round = 1 };

	runs = 0;
	assert_int_equal(get_result(&t, &first_experiment).runs, 1);
	assert_int_equal(get_result(&t, &second_experiment).runs, 2);
	assert_int_equal(get_result(&t, &first_experiment).runs, 1);
	t.round++;
	assert_int_equal(get_result(&t, &first_experiment).runs, 3);
}

CASE(replays_round_from_stimulus_for_any_test)
{
	struct cpu cpu = { .index = 1 };
	struct test soak = {
		.options = &(struct options){ .stimulus = 1 }, .cpu = &cpu, .round = 5, .random_state = 11
	};
	struct test replay = {
		.options = &(struct options){ .stimulus = 5 }, .cpu = &cpu, .round = 1, .random_state = 22
	};

	assert_int_equal(get_result(&soak, &first_experiment).random,
			 get_result(&replay, &first_experiment).random);
	assert_int_equal(soak.random_state, 11);
}
