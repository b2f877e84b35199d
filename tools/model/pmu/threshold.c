#include "model/pmu/threshold.h"

/* Instructions and ops retire in groups of 2.5 on average. Other events occur one at a time. */
static bool is_retired_in_groups(u64 set)
{
	return set & (EVS(INSTRUCTIONS) | EVS(OPS));
}

static u64 count_cycles_at_threshold(u64 threshold, u64 events, u64 active_cycles)
{
	if (!active_cycles || threshold > events / active_cycles + 1)
		return 0;
	return threshold <= events / active_cycles ? active_cycles : events % active_cycles;
}

u64 count_with_threshold(const struct counter_config *config, u64 events, u64 cycles, bool *level)
{
	const u64 active_cycles =
		min_u64(cycles, is_retired_in_groups(config->events) ? div_round_up(2 * events, 5) : events);
	const u64 reached = count_cycles_at_threshold(max_u64(config->threshold, 1), events, active_cycles);
	const u64 high = config->invert && config->threshold ? cycles - reached : reached;
	const bool was_high = *level;

	if (cycles)
		*level = high == cycles;
	if (!config->edge)
		return high;
	if (high == cycles)
		return cycles && !was_high;
	/*
	 * Each cycle in the less frequent state makes one edge, except that groups retire in pairs of cycles.
	 */
	return div_round_up(min_u64(high, cycles - high), is_retired_in_groups(config->events) ? 2 : 1);
}
