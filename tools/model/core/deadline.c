/* Computes how many cycles a CPU can run before a counter may overflow or a timer may fire. */
#include "model/core/timeline_state.h"
#include "model/pmu/counter.h"

#define MAX_DEADLINE_CYCLES  16384
#define COLD_DEADLINE_CYCLES 256

/* These are upper bounds on the occurrences of one event per cycle. */
#define MAX_FLOPS_PER_CYCLE 16
#define MAX_MEMORY_EVENTS   4
#define MAX_CYCLE_SCALE	    2 /* upper bound on the combined scaling by noise and TSC ratio */

static u64 get_min_cycles_until(const struct deadline *deadline)
{
	if (deadline->events & EVS_FLOPS)
		return deadline->remaining / MAX_FLOPS_PER_CYCLE;
	if (deadline->events & EVS_MEMORY)
		return deadline->remaining / MAX_MEMORY_EVENTS;
	if (deadline->events & (EVS(CYCLES) | EVS(REF_CYCLES)))
		return deadline->remaining / MAX_CYCLE_SCALE;
	return deadline->remaining;
}

/* Returns an upper bound on the `events` that `block` causes before its last instruction. */
static u64 get_max_events_before_last(const struct block *block, u64 events)
{
	const common_events common = block->common - insn_get_common_events(&block->insns[block->count - 1]);
	const u64 instruction_count = common[EV_INSTRUCTIONS];
	u64 max_count = events & EVS(REF_CYCLES) ? common[EV_CYCLES] : 0;

	for_each_bit(event, events & BITS(EV_FETCHES, EV_INSTRUCTIONS))
		max_count += common[event];
	if (events & block->rare_events)
		max_count += instruction_count * MAX_FLOPS_PER_CYCLE;
	if (events & EVS_MEMORY)
		max_count += instruction_count * MAX_MEMORY_EVENTS;
	return max_count;
}

static bool apply_deadline(struct timeline *timeline, const struct deadline *deadline,
			   const struct block *block)
{
	const u64 cycles = get_min_cycles_until(deadline);

	timeline->cycles_until_deadline = min_u64(timeline->cycles_until_deadline, cycles);
	return cycles <= block->common[EV_CYCLES] &&
	       deadline->remaining <= get_max_events_before_last(block, deadline->events);
}

bool timeline_compute_deadline(struct cpu *cpu, const struct block *block)
{
	struct timeline *timeline = cpu->timeline;
	struct deadline overflows[MAX_COUNTERS];
	const unsigned count = counters_get_deadlines(cpu, timeline->ring, overflows);
	bool inside = false;

	timeline->cycles_until_deadline = timeline->cold_cycles ? COLD_DEADLINE_CYCLES : MAX_DEADLINE_CYCLES;
	for (unsigned i = 0; i < count; i++)
		inside |= apply_deadline(timeline, &overflows[i], block);
	for (const struct event_timer *timer = timeline->timers; timer; timer = timer->next)
		if (timer->remaining <= 0 || (timer->rings & timeline->ring))
			inside |= apply_deadline(
				timeline, &(struct deadline){ timer->events, MAX(timer->remaining, 0) },
				block);
	return inside;
}
