/* Multiplexing counts any number of events by reassigning the counters between time slices. */
#pragma once

#include "measure/workload.h"
#include "pmu/schedule.h"

struct work;

typedef void work_function(const struct work *work, u64 iterations, const struct window *window);

struct work {
	/* `idle` executes everything that `run` does except the iterations. Its counts are subtracted. */
	work_function *run, *idle;
	struct workload_run workload_run; /* Its `iterations` field is ignored. */
};

struct work make_work(const struct workload *workload, unsigned ring, void *data);

/* Calls `step`, and returns its duration in TSC ticks. */
u64 measure_ticks(work_function *step, const struct work *work, u64 iterations, const struct window *window);

/*
 * Runs `iterations` in slices of `slice_iterations`, and adds each slice's counts and TSC ticks to
 * `schedule`. Returns the number of slices that were still disturbed at the retry limit.
 */
u64 count_multiplexed(struct pmu *pmu, struct schedule *schedule, const struct work *work, u64 iterations,
		      u64 slice_iterations);
