/*
 * Models Nehalem erratum AAK100: a counter may stop counting after its event changes, unless the workaround
 * sequence ran in between.
 */
#include "model/intel/encodings.h"

FAULT(aak100_forced, "erratum-aak100", "skylake",
      "a general counter that changes its event may count nothing, as on Nehalem");

#define DEAD_ODDS 2

/*
 * The workaround clears a counter when it has run one of these events and each of them has run on some
 * counter.
 */
static const u64 clearing_codes[] = { CODE(0xb5, 0x00), CODE(0xd2, 0x00), CODE(0xb1, 0x00) };

struct aak100 {
	u64 code[LEGACY_COUNTERS];   /* last event code of each counter */
	u64 codes_run, counters_run; /* masks for the workaround sequence in progress */
	u64 cleared, dead;
};

static bool has_aak100(struct cpu *cpu)
{
	return has_intel_pmu(cpu) &&
	       (is_erratum_active(cpu, is_core_in(intel_get_pmu_info(cpu)->core, CORE(NHM)), "aak100") ||
		is_injected(cpu, &aak100_forced));
}

static bool track_clearing_sequence(struct aak100 *state, unsigned counter_index)
{
	for (unsigned i = 0; i < ARRAY_SIZE(clearing_codes); i++) {
		if (state->code[counter_index] != clearing_codes[i])
			continue;
		state->codes_run |= BIT(i);
		state->counters_run |= BIT(counter_index);
		if (state->codes_run == make_low_mask(ARRAY_SIZE(clearing_codes)))
			state->cleared |= state->counters_run;
		return true;
	}
	return false;
}

void aak100_on_controls_changed(struct cpu *cpu)
{
	struct aak100 *state = unit_get_state(cpu, "intel_aak100");

	for_each_bit(counter_index, state ? counters_get_running(cpu) & make_low_mask(LEGACY_COUNTERS) : 0) {
		u64 code = counter_get_config(cpu, counter_index)->select & CODE_BITS;
		bool changed = code != state->code[counter_index];

		state->code[counter_index] = code;
		if (track_clearing_sequence(state, counter_index) || !changed)
			continue;
		state->dead &= ~BIT(counter_index);
		if (!(state->cleared & BIT(counter_index)) && is_one_in(cpu, DEAD_ODDS))
			state->dead |= BIT(counter_index);
		state->cleared &= ~BIT(counter_index);
		state->codes_run = state->counters_run = 0;
	}
}

static u64 filter_dead_counter(struct cpu *cpu, void *self, unsigned counter_index, u64 count)
{
	const struct aak100 *state = self;

	(void)cpu;
	return state->dead & BIT(counter_index) ? 0 : count;
}

UNIT(intel_aak100, .size = sizeof(struct aak100), .applies = has_aak100, .count = filter_dead_counter);

REQUIRE_FOR_FILE(has_intel_pmu(cpu), "an Intel PMU");
