#include "model/machine/msr.h"

#include "model/machine/units.h"
#include "pmu/regs.h"

#define MSR_TSC	    0x10
#define MSR_TSC_AUX 0xc0000103

/* QEMU reads an unknown MSR as 0. In these ranges, an unhandled access raises #GP as it does on hardware. */
static const struct {
	u32 first, last;
} pmu_ranges[] = {
	{ 0x34, 0x34 },		    /* Intel: SMI count */
	{ 0x40, 0x67 },		    /* Atom LBR */
	{ 0xc1, 0xcc },		    /* counters */
	{ 0x10f, 0x10f },	    /* TSX force abort */
	{ 0x186, 0x195 },	    /* event selectors */
	{ 0x1c8, 0x1c9 },	    /* LBR filter and top of stack */
	{ 0x309, 0x310 },	    /* fixed counters */
	{ 0x329, 0x329 },	    /* metrics */
	{ 0x345, 0x345 },	    /* capabilities */
	{ 0x38d, 0x392 },	    /* global control and status */
	{ 0x3f1, 0x3f7 },	    /* PEBS */
	{ 0x4c1, 0x4cc },	    /* full-width counters */
	{ 0x600, 0x600 },	    /* debug store */
	{ 0x680, 0x69f },	    /* LBR sources */
	{ 0x6c0, 0x6df },	    /* LBR targets */
	{ 0xdc0, 0xddf },	    /* LBR information */
	{ 0x1200, 0x123f },	    /* architectural LBR information */
	{ 0x14ce, 0x14cf },	    /* architectural LBR control and depth */
	{ 0x1500, 0x163f },	    /* architectural LBR sources and targets */
	{ 0x1900, 0x19ff },	    /* version 6 aliases */
	{ 0xc00000e9, 0xc00000e9 }, /* AMD: IRPERF */
	{ 0xc000010e, 0xc000010f }, /* branch record control */
	{ 0xc0000300, 0xc0000303 }, /* PerfMonV2 */
	{ 0xc0010000, 0xc0010007 }, /* legacy counters */
	{ 0xc0010200, 0xc001022f }, /* core counters */
	{ 0xc0010300, 0xc001031f }, /* branch records */
	{ 0xc0011030, 0xc001103f }, /* IBS */
};

static enum access_result get_unhandled_result(u32 msr)
{
	for (size_t i = 0; i < ARRAY_SIZE(pmu_ranges); i++)
		if (msr >= pmu_ranges[i].first && msr <= pmu_ranges[i].last)
			return RAISE_GP;
	return UNHANDLED;
}

enum access_result msr_read(struct cpu *cpu, u32 msr, u64 *value)
{
	const enum access_result result = DISPATCH_TO_UNITS(cpu, rdmsr, msr, value);

	if (result != UNHANDLED)
		return result;
	if (msr == MSR_TSC)
		*value = get_tsc(cpu);
	else if (msr == MSR_PATCH_LEVEL)
		*value = (u64)cpu->microcode << (cpu->vendor == VENDOR_INTEL ? 32 : 0);
	else
		return get_unhandled_result(msr);
	return HANDLED;
}

enum access_result msr_write(struct cpu *cpu, u32 msr, u64 value)
{
	const enum access_result result = DISPATCH_TO_UNITS(cpu, wrmsr, msr, value);

	if (msr == MSR_TSC_AUX)
		cpu->tsc_aux = value;
	return result != UNHANDLED ? result : get_unhandled_result(msr);
}
