/*
 * Matches AMD errata by CPU model and microcode level. Each numbered erratum is defined in the unit that it
 * affects.
 */
#include "model/amd/errata.h"

#include "model/amd/events.h"
#include "model/machine/cpuid.h"
#include "model/unit.h"

FAULT(fault_status, "erratum-reserved-status", "zen5",
      "a PMI sets reserved bits of GlobalStatus, as on Zen 4");
FAULT(broken_fix, "broken-status-microcode", "zen4",
      "the microcode that should stop reserved GlobalStatus bits does not");
HAZARD(updated_microcode, "updated-microcode", "zen4",
       "firmware loads the microcode that stops reserved GlobalStatus bits");

static const struct status_fix {
	unsigned family, model, stepping;
	u32 microcode;
} status_fixes[] = {
	{ 0x19, 0x11, 1, 0x0a10113e },
	{ 0x19, 0x11, 2, 0x0a10123e },
	{ 0x19, 0xa0, 1, 0x0aa00116 },
	{ 0x19, 0xa0, 2, 0x0aa00212 },
};

/*
 * Returns the first microcode level that sets no reserved GlobalStatus bits, or 0 if the CPU model is
 * unaffected.
 */
static u32 get_status_fix_level(const struct cpu *cpu)
{
	for (size_t i = 0; i < ARRAY_SIZE(status_fixes); i++) {
		const struct status_fix *fix = &status_fixes[i];

		if (cpu->family == fix->family && cpu->model == fix->model && cpu->stepping == fix->stepping)
			return fix->microcode;
	}
	return 0;
}

bool has_reserved_status_erratum(const struct cpu *cpu)
{
	if (is_injected(cpu, &fault_status))
		return true;
	return is_bare_zen(cpu) &&
	       (cpu->microcode < get_status_fix_level(cpu) || is_injected(cpu, &broken_fix));
}

bool is_erratum_listed(const struct cpu *cpu, const struct erratum *erratum)
{
	for (size_t i = 0; i < MAX_MODEL_RANGES; i++) {
		if (erratum->models[i].fixed_stepping && cpu->stepping >= erratum->models[i].fixed_stepping)
			continue;
		if (cpu->family == erratum->models[i].family &&
		    cpu->model >= erratum->models[i].first_model &&
		    cpu->model <= erratum->models[i].last_model && cpu->vendor == VENDOR_AMD && !cpu->virtual)
			return true;
	}
	return false;
}

bool has_erratum(const struct cpu *cpu, const struct erratum *erratum)
{
	return is_erratum_listed(cpu, erratum) || (erratum->fault && is_injected(cpu, erratum->fault));
}

bool is_bare_zen(const struct cpu *cpu)
{
	return cpu->vendor == VENDOR_AMD && amd_get_generation(cpu) != BEFORE_ZEN && !cpu->virtual;
}

bool is_zen3(const struct cpu *cpu)
{
	return amd_get_generation(cpu) == ZEN3;
}

bool has_prec_ret(struct cpu *cpu)
{
	return get_guest_cpuid(cpu, LEAF_AMD_FEATURES_2, 0).eax & FEATURES_2_EAX_PREC_RET;
}

static bool needs_microcode_update(struct cpu *cpu)
{
	return is_bare_zen(cpu) && (is_injected(cpu, &updated_microcode) || is_injected(cpu, &broken_fix));
}

static void load_microcode(struct cpu *cpu, G_GNUC_UNUSED void *self)
{
	cpu->microcode = max_u64(cpu->microcode, get_status_fix_level(cpu));
}

UNIT(amd_microcode, .applies = needs_microcode_update, .reset = load_microcode);

REQUIRE_FOR_FILE(is_bare_zen(cpu) && has_global_registers(cpu), "AMD PerfMonV2 without a hypervisor");
REQUIRE(get_status_fix_level(cpu), "a Zen 4 stepping that has a microcode fix for GlobalStatus", &broken_fix,
	&updated_microcode);
