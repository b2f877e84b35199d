/* Several tests can check the result of one experiment. In each round, the first selected test runs it. */
#pragma once

#include "harness/test.h"

struct shared_experiment {
	size_t result_size; /* in bytes */

	/*
	 * `result` is zeroed on entry. Checks and metrics of this function would reach only the first test.
	 */
	void (*run)(struct test *t, void *result);
};

/* Returns this CPU's result for the current round. Its random numbers do not depend on the calling test. */
const void *get_shared_result(struct test *t, const struct shared_experiment *experiment);
