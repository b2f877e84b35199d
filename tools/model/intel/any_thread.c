/* Models AnyThread: a general counter also counts the events of its SMT sibling, at any privilege level. */
#include "model/intel/pmu_info.h"

FAULT(ignored, "any-thread-ignored", "skylake", "the AnyThread bit reads back but has no effect");

struct any_thread {
	u64 counters;			     /* mask of running counters with AnyThread set */
	u64 sibling_totals[LEGACY_COUNTERS]; /* sibling's event total at the last update */
};

static bool is_any_thread_supported(struct cpu *cpu)
{
	return has_intel_pmu(cpu) && !cpu->virtual &&
	       is_core_in(intel_get_pmu_info(cpu)->core, CORES(NHM, SKL));
}

static bool has_any_thread(struct cpu *cpu)
{
	return is_any_thread_supported(cpu) && cpu->sibling && !is_injected(cpu, &ignored);
}

static u64 get_sibling_event_total(const struct cpu *cpu, unsigned counter_index)
{
	return events_get_total(cpu->sibling, counter_get_config(cpu, counter_index)->events);
}

void any_thread_on_controls_changed(struct cpu *cpu)
{
	struct any_thread *state = unit_get_state(cpu, "intel_any_thread");
	u64 counters = 0;

	if (!state)
		return;
	for_each_bit(counter_index, counters_get_running(cpu) & make_low_mask(LEGACY_COUNTERS))
		if (counter_get_config(cpu, counter_index)->select & EVTSEL_ANYTHREAD)
			counters |= BIT(counter_index);
	for_each_bit(counter_index, counters & ~state->counters)
		state->sibling_totals[counter_index] = get_sibling_event_total(cpu, counter_index);
	state->counters = counters;
}

/* The sibling's vCPU thread updates its totals concurrently, so a total may appear to decrease. */
static u64 add_sibling_events(struct cpu *cpu, void *self, unsigned counter_index, u64 count)
{
	struct any_thread *state = self;

	if (!(state->counters & BIT(counter_index)))
		return count;

	u64 previous = state->sibling_totals[counter_index];

	state->sibling_totals[counter_index] = max_u64(previous, get_sibling_event_total(cpu, counter_index));
	return count + state->sibling_totals[counter_index] - previous;
}

UNIT(intel_any_thread, .size = sizeof(struct any_thread), .applies = has_any_thread,
     .count = add_sibling_events);

REQUIRE_FOR_FILE(is_any_thread_supported(cpu),
		 "an Intel P-core from Nehalem to Skylake, without a hypervisor");
REQUIRE(cpu->sibling, "an SMT sibling (--smp 2,threads=2)", &ignored);
