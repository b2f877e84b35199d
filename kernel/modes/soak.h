/*
 * This module schedules the rounds of a soak test. A `running` line is printed and saved before each change
 * of test, so that a truncated log names the test that hung or reset the machine. To limit the rate of these
 * lines, rounds run in batches: each test runs all rounds of a batch before the next test starts.
 */
#pragma once

#include "cpu/time.h"

/* Batches have one round until this many `running` lines were printed. */
#define SOAK_UNBATCHED_LINES 64

/*
 * This is the target for the mean interval between later `running` lines. A test whose round takes longer
 * prints one line per round.
 */
#define SOAK_LINE_INTERVAL_US US_PER_SECOND

struct soak_state {
	u64 test_count;
	u64 completed_rounds;
	u64 batch_rounds, batch_us; /* size and duration of the previous batch */
	u64 remaining_rounds;	    /* at least 1 */
	u64 remaining_us;	    /* UINT64_MAX without duration= */
};

/* Returns the number of rounds in the next batch, from 1 to state->remaining_rounds. */
u64 soak_get_batch_size(const struct soak_state *state);
