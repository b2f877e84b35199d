/* The microcode fix for TSX memory ordering overwrites counter 3, unless RTM_FORCE_ABORT is set. */
#include "model/intel/pmu_info.h"

FAULT(tsx_forced, "erratum-tsx-pmc3", "icelake",
      "a transaction overwrites counter 3, as with Skylake's microcode");
FAULT(tsx_unfixed, "tsx-workaround-broken", "skylake",
      "a transaction overwrites counter 3 although RTM_FORCE_ABORT is set");

#define CLOBBERED_COUNTER 3

struct tsx {
	u64 force_abort;
	bool has_msr;
	bool clobbers_counter;
};

static void tsx_reset(struct cpu *cpu, void *self)
{
	u32 features = intel_get_cpuid(cpu, CPUID_STRUCTURED_FEATURES, 0).edx;
	struct tsx *tsx = self;

	tsx->has_msr = features & CPUID_7_EDX_TSX_FORCE_ABORT;
	tsx->clobbers_counter =
		is_erratum_active(cpu, tsx->has_msr && !(features & CPUID_7_EDX_RTM_ALWAYS_ABORT),
				  "tsx-pmc3") ||
		is_injected(cpu, &tsx_forced);
}

static enum access_result tsx_rdmsr(struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	const struct tsx *tsx = self;

	(void)cpu;
	return msr == MSR_TSX_FORCE_ABORT && tsx->has_msr ? return_msr_value(value, tsx->force_abort)
							  : UNHANDLED;
}

static enum access_result tsx_wrmsr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	struct tsx *tsx = self;

	(void)cpu;
	if (msr != MSR_TSX_FORCE_ABORT || !tsx->has_msr)
		return UNHANDLED;
	return store_msr(&tsx->force_abort, value,
			 TFA_RTM_FORCE_ABORT | TFA_TSX_CPUID_CLEAR | TFA_SDV_ENABLE_RTM);
}

static void on_transaction(struct cpu *cpu, void *self)
{
	const struct tsx *tsx = self;
	bool clobbers = tsx->clobbers_counter && !(tsx->force_abort & TFA_RTM_FORCE_ABORT);

	if ((clobbers || is_injected(cpu, &tsx_unfixed)) &&
	    (intel_get_pmu_info(cpu)->counters & BIT(CLOBBERED_COUNTER)))
		counter_write(cpu, CLOBBERED_COUNTER, get_random(cpu, BIT(32)), VIA_MSR);
}

UNIT(intel_tsx, .size = sizeof(struct tsx), .applies = is_intel, .reset = tsx_reset, .rdmsr = tsx_rdmsr,
     .wrmsr = tsx_wrmsr, .transaction = on_transaction);

REQUIRE_FOR_FILE(has_intel_pmu(cpu) && intel_get_pmu_info(cpu)->tsx, "Intel's TSX");
