/* Models the DebugCtl bits that freeze the LBR and the counters on a PMI. */
#include "model/amd/debugctl.h"

#include "model/amd/errata.h"
#include "model/amd/msr.h"
#include "model/counter_set.h"
#include "pmu/amd/regs.h"

#define PRE_ZEN_BITS BITS(5, 0)
#define ZEN_BITS     BITS(2, 0)
#define FREEZE_BITS  (DEBUGCTL_FREEZE_LBRS_ON_PMI | DEBUGCTL_FREEZE_PERFMON_ON_PMI)

FAULT(no_freeze, "lbrv2-no-freeze", "zen4", "one PMI in 10 does not freeze the LBR");
FAULT(always_freezes, "lbrv2-freezes-unasked", "zen4", "a PMI freezes the LBR regardless of DebugCtl");
FAULT(stays_frozen, "lbrv2-stays-frozen", "zen4", "StatusClr does not clear the LBR's frozen bit");
FAULT(freezes_without_int, "lbrv2-freezes-without-int", "zen4", "an overflow without INT freezes the LBR");
FAULT(no_counter_freeze, "counters-no-freeze", "zen4",
      "a PMI does not freeze the counters although DebugCtl bit 12 is set");
FAULT(counters_always_freeze, "counters-freeze-unasked", "zen4",
      "a PMI freezes the counters regardless of DebugCtl");
FAULT(counters_stay_frozen, "counters-stay-frozen", "zen4",
      "frozen counters do not resume when StatusClr clears status bit 59");
FAULT(set_does_not_freeze, "status-set-no-freeze", "zen4",
      "StatusSet ignores bits 58 and 59, which freeze the LBR and the counters");

struct debugctl {
	u64 value, valid_bits;
};

const u64 *amd_find_debugctl(const struct cpu *cpu)
{
	const struct debugctl *debugctl = unit_get_state(cpu, "amd_debugctl");

	return &debugctl->value;
}

/* Freezes the LBR and the counters according to bits 58 and 59 of `status_bits`. */
static void set_frozen(struct cpu *cpu, u64 status_bits)
{
	counters_change_status(
		cpu, 0, status_bits & (AMD_GLOBAL_STATUS_LBRS_FROZEN | AMD_GLOBAL_STATUS_COUNTERS_FROZEN));
	if (status_bits & AMD_GLOBAL_STATUS_COUNTERS_FROZEN)
		counters_set_frozen(cpu, UINT64_MAX);
}

static bool on_overflow(struct cpu *cpu, void *self, G_GNUC_UNUSED unsigned counter_index)
{
	const struct debugctl *debugctl = self;

	if ((debugctl->value & DEBUGCTL_FREEZE_LBRS_ON_PMI) && is_injected(cpu, &freezes_without_int))
		set_frozen(cpu, AMD_GLOBAL_STATUS_LBRS_FROZEN);
	return false;
}

static void freeze_on_pmi(struct cpu *cpu, void *self)
{
	const struct debugctl *debugctl = self;

	if ((debugctl->value & DEBUGCTL_FREEZE_LBRS_ON_PMI || is_injected(cpu, &always_freezes)) &&
	    !should_inject_fault(cpu, &no_freeze, 10))
		set_frozen(cpu, AMD_GLOBAL_STATUS_LBRS_FROZEN);
	if ((debugctl->value & DEBUGCTL_FREEZE_PERFMON_ON_PMI || is_injected(cpu, &counters_always_freeze)) &&
	    !is_injected(cpu, &no_counter_freeze))
		set_frozen(cpu, AMD_GLOBAL_STATUS_COUNTERS_FROZEN);
}

static enum access_result clear_status(struct cpu *cpu, u64 bits)
{
	if ((bits & counters_get_status(cpu) & AMD_GLOBAL_STATUS_COUNTERS_FROZEN) &&
	    !is_injected(cpu, &counters_stay_frozen))
		counters_set_frozen(cpu, 0);
	if (!is_injected(cpu, &stays_frozen))
		return UNHANDLED;
	counters_guest_clear_status(cpu, bits & ~AMD_GLOBAL_STATUS_LBRS_FROZEN);
	return HANDLED;
}

static enum access_result read_msr(G_GNUC_UNUSED struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	const struct debugctl *debugctl = self;

	return msr == MSR_DEBUGCTL ? read_storage_msr(&debugctl->value, value) : UNHANDLED;
}

static enum access_result write_msr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	struct debugctl *debugctl = self;

	if (msr == MSR_AMD_GLOBAL_STATUS_CLR && (debugctl->valid_bits & FREEZE_BITS))
		return clear_status(cpu, value);
	if (msr == MSR_AMD_GLOBAL_STATUS_SET && (debugctl->valid_bits & FREEZE_BITS) &&
	    !is_injected(cpu, &set_does_not_freeze))
		set_frozen(cpu, value);
	if (msr != MSR_DEBUGCTL)
		return UNHANDLED;
	if (cpu->virtual && (value & ~debugctl->valid_bits))
		return RAISE_GP;
	debugctl->value = mask_reserved_bits(cpu, "DebugCtl", value, debugctl->valid_bits);
	return HANDLED;
}

static bool is_supported(struct cpu *cpu)
{
	return cpu->vendor == VENDOR_AMD;
}

static void reset_unit(struct cpu *cpu, void *self)
{
	struct debugctl *debugctl = self;
	const bool can_freeze = get_guest_cpuid(cpu, CPUID_AMD_PERFMON, 0).eax & AMD_PERFMON_EAX_FREEZE;

	debugctl->valid_bits =
		(is_bare_zen(cpu) ? ZEN_BITS : PRE_ZEN_BITS) | select_bits_if(can_freeze, FREEZE_BITS);
}

/* This unit runs before amd_counters so that it receives writes to GlobalStatusClr and GlobalStatusSet. */
UNIT(amd_debugctl, .size = sizeof(struct debugctl), .order = -1, .applies = is_supported, .reset = reset_unit,
     .rdmsr = read_msr, .wrmsr = write_msr, .overflow = on_overflow, .pmi = freeze_on_pmi);

REQUIRE_FOR_FILE(is_supported(cpu) &&
			 (get_guest_cpuid(cpu, CPUID_AMD_PERFMON, 0).eax & AMD_PERFMON_EAX_FREEZE),
		 "AMD LBRv2 with freeze on PMI");
