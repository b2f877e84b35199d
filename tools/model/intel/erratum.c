#include "model/intel/erratum.h"

#define MAGNITUDE_STEPS 4

bool is_erratum_active(const struct cpu *cpu, bool listed, const char *name)
{
	return listed && !cpu->virtual && (seed_get() == 1 || get_seeded_choice(name, 4));
}

static bool is_erratum_injected(const struct cpu *cpu, const struct intel_erratum *erratum)
{
	return erratum->fault && is_injected(cpu, erratum->fault);
}

static bool is_listed_for_cpu(const struct cpu *cpu, const struct intel_erratum *erratum)
{
	return is_intel_model_in(cpu, erratum->models) &&
	       (!erratum->cores || is_core_in(intel_get_core(cpu), erratum->cores));
}

bool has_intel_erratum(const struct cpu *cpu, struct intel_erratum *erratum)
{
	if (erratum->cached_state[cpu->index] == ERRATUM_UNDETERMINED) {
		bool active = is_erratum_injected(cpu, erratum) ||
			      is_erratum_active(cpu, is_listed_for_cpu(cpu, erratum), erratum->name);

		erratum->cached_state[cpu->index] = active ? ERRATUM_ACTIVE : ERRATUM_INACTIVE;
	}
	return erratum->cached_state[cpu->index] == ERRATUM_ACTIVE;
}

u64 get_erratum_magnitude(const struct cpu *cpu, const struct intel_erratum *erratum, u64 max_value)
{
	if (seed_get() == 1 || is_erratum_injected(cpu, erratum))
		return max_value;
	/* Skipping the first character makes this choice independent of that in is_erratum_active(). */
	return max_value >> get_seeded_choice(erratum->name + 1, MAGNITUDE_STEPS);
}

bool should_trigger_erratum(struct cpu *cpu, struct intel_erratum *erratum, u64 min_interval)
{
	return has_intel_erratum(cpu, erratum) &&
	       get_random(cpu, PPM) < get_erratum_magnitude(cpu, erratum, PPM / min_interval);
}
