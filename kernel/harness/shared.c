#include "harness/shared.h"

#include "cpu/memory.h"
#include "lib/string.h"

struct shared_result {
	const struct shared_experiment *experiment;
	struct shared_result *next;
	u64 round; /* round in which `data` was produced */
	u64 data[];
};

static struct shared_result *find_or_add_result(struct test *t, const struct shared_experiment *experiment)
{
	struct shared_result **link = &t->shared;

	while (*link && (*link)->experiment != experiment)
		link = &(*link)->next;
	if (!*link) {
		*link = memory_alloc(sizeof(**link) + experiment->result_size, CACHE_LINE);
		(*link)->experiment = experiment;
	}
	return *link;
}

const void *get_shared_result(struct test *t, const struct shared_experiment *experiment)
{
	struct shared_result *result = find_or_add_result(t, experiment);

	if (result->round != t->round) {
		u64 saved_random_state = t->random_state;

		t->random_state = (t->options->stimulus + t->round) * MAX_CPUS + t->cpu->index;
		memset(result->data, 0, experiment->result_size);
		experiment->run(t, result->data);
		result->round = t->round;
		t->random_state = saved_random_state;
	}
	return result->data;
}
