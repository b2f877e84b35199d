#include "modes/soak.h"

u64 soak_get_batch_size(const struct soak_state *state)
{
	if (state->completed_rounds * state->test_count < SOAK_UNBATCHED_LINES)
		return 1;

	u64 round_us = max_u64(state->batch_us / state->batch_rounds, 1);
	u64 rounds = div_round_up(state->test_count * SOAK_LINE_INTERVAL_US, round_us);

	/* Doubling limits the error of round_us, and the time limit gives all tests equally many rounds. */
	rounds = min_u64(rounds, 2 * state->batch_rounds);
	rounds = min_u64(rounds, max_u64(state->remaining_us / round_us, 1));
	return min_u64(rounds, state->remaining_rounds);
}
