/* A profile is a histogram of the addresses at which one event was sampled. */
#pragma once

#include "modes/experiment/target.h"

#define PROFILE_SLOTS 2048

struct hist_entry {
	u64 address, hits;
};

struct profile {
	u64 period;
	u64 iterations, ticks;
	volatile u64 samples;
	u64 max_samples;
	bool is_truncated; /* sampling stopped at max_samples */

	/* If this is not NULL, only the branch records whose source is in this code are counted. */
	const struct target *branch_filter;

	u64 hits;	       /* one per sample, or one per branch record if the source has them */
	u64 unattributed_hits; /* hits with an invalid address, or for which `entries` had no free slot */
	struct hist_entry entries[PROFILE_SLOTS];
};

struct run_limits {
	u64 iterations, max_slice_iterations;
	bool open_ended; /* run more than `iterations` if they yield too few samples */
};

struct profile_params {
	const struct target *target;
	const struct event_spec *spec;
	const struct event_plan *plan;
	struct run_limits limits;

	/*
	 * These SAMPLE_SOURCE_MAX_SIZE bytes must not be on the stack, because the source is still attached
	 * to the NMI dispatcher if the target raises an exception.
	 */
	void *source_storage;
};

/* Runs the target and fills `profile`. Returns NULL, or the reason why the sample source is unusable. */
const char *collect_profile(struct test *t, struct profile *profile, const struct profile_params *params);

/* Adds the hits, samples, iterations and ticks of `source` to `destination`. */
void profile_merge(struct profile *destination, const struct profile *source);

/* Removes the entry with the most hits and returns it. The result has 0 hits if the histogram is empty. */
struct hist_entry profile_pop_hottest(struct profile *profile);
