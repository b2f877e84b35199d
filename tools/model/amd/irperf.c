/* Models IRPERF, the free-running count of retired instructions, and its enable bit in HWCR. */
#include "model/amd/cc6.h"
#include "model/amd/msr.h"
#include "model/counter_set.h"
#include "model/seed.h"
#include "model/timeline.h"
#include "pmu/amd/regs.h"

#define HWCR_TSC_FREQ_SEL BIT(24)
#define MAX_LOST_IN_CC6	  1000000

ERRATUM(1054, "zen3", "IRPERF has a stale value after CC6, as on Zen 1", { 0x17, 0x00, 0x2f, 0 });
ERRATUM(1267, "zen4", "IRPERF counts a fused compare and branch as three instructions, as on Zen 3", MILAN);

FAULT(half_rate, "irperf-half-rate", "zen4", "IRPERF counts every other instruction");
FAULT(ignores_enable, "irperf-ignores-enable", "zen4", "IRPERF counts although HWCR bit 30 is clear");

struct irperf {
	bool present;
	u64 hwcr;
	u64 value, instructions; /* IRPERF, and the CPU's instruction total at the last update */
};

static void update_count(const struct cpu *cpu, struct irperf *irperf)
{
	const u64 instructions = events_get_total(
		cpu, EVS(INSTRUCTIONS) | select_bits_if(has_erratum(cpu, &erratum_1267), EVS(FUSED)));

	if (((irperf->hwcr & HWCR_IRPERF_EN) || is_injected(cpu, &ignores_enable)) && !is_pmu_dead(cpu))
		irperf->value += (instructions - irperf->instructions) >> is_injected(cpu, &half_rate);
	irperf->instructions = instructions;
}

static u64 *find_register(const struct cpu *cpu, struct irperf *irperf, u32 msr)
{
	if (msr != MSR_AMD_HWCR && (msr != MSR_AMD_IRPERF || !irperf->present))
		return NULL;
	update_count(cpu, irperf);
	return msr == MSR_AMD_HWCR ? &irperf->hwcr : &irperf->value;
}

static enum access_result read_msr(struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	return read_storage_msr(find_register(cpu, self, msr), value);
}

static enum access_result write_msr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	struct irperf *irperf = self;

	if (msr == MSR_AMD_HWCR && (value & HWCR_IRPERF_EN) && cpu->virtual)
		return RAISE_GP;
	return write_storage_msr(find_register(cpu, irperf, msr), value);
}

/* Erratum 1054: IRPERF is restored to a stale value on exit from CC6. */
static void on_wake(struct cpu *cpu, void *self, G_GNUC_UNUSED u64 halted_ticks)
{
	struct irperf *irperf = self;

	if (!(irperf->hwcr & HWCR_IRPERF_EN) || !erratum_triggers_in_cc6(cpu, &erratum_1054))
		return;
	update_count(cpu, irperf);
	irperf->value -= min_u64(irperf->value, get_random_between(cpu, 1, MAX_LOST_IN_CC6));
}

static bool is_supported(struct cpu *cpu)
{
	return cpu->vendor == VENDOR_AMD;
}

static void reset_unit(struct cpu *cpu, void *self)
{
	struct irperf *irperf = self;

	irperf->present = get_guest_cpuid(cpu, CPUID_AMD_CAPACITY, 0).ebx & AMD_CAPACITY_EBX_IRPERF;
	irperf->hwcr = HWCR_TSC_FREQ_SEL;
}

UNIT(amd_irperf, .size = sizeof(struct irperf), .applies = is_supported, .reset = reset_unit,
     .rdmsr = read_msr, .wrmsr = write_msr, .wake = on_wake);

REQUIRE_FOR_FILE(is_supported(cpu) &&
			 (get_guest_cpuid(cpu, CPUID_AMD_CAPACITY, 0).ebx & AMD_CAPACITY_EBX_IRPERF),
		 "AMD's IRPERF counter");
