/* Models the general and fixed counters and their control registers, including all MSR aliases. */
#include "model/intel/encodings.h"
#include "model/intel/erratum.h"

FAULT(no_sign_extension, "pmc-no-sign-extension", "skylake",
      "a write to PMC2 at its legacy address fills the upper bits with zeros, not with bit 31");
FAULT(wide_write_accepted, "full-width-no-fault", "skylake",
      "a full-width write with bits above the counter's width raises no #GP");
FAULT(select_reserved, "evtsel-reserved-accepted", "skylake",
      "the reserved bits of an event selector are dropped with no #GP");
FAULT(fixed_rings_swapped, "fixed-rings-swapped", "skylake",
      "fixed counter 0 has its ring 0 and user bits swapped");
FAULT(fixed_pmi_lost, "fixed-pmi-lost", "skylake", "the PMI bit of fixed counter 1 has no effect");
FAULT(hole_shifts_control, "fixed-hole-shifts-control", "lunarlake",
      "the fixed counters after a gap in the bitmap use the control field one below their own");
FAULT(v6_select_crossed, "v6-alias-crossed", "lunarlake",
      "the version 6 address of selector 5 reaches selector 4");

INJECTABLE_ERRATUM(bv80, "skylake-8", "event selectors 4 to 7 may read back wrongly, as on Ivy Bridge",
		   MODELS(IVY_BRIDGE));
INTEL_ERRATUM(aaj83, MODELS(NEHALEM, WESTMERE));

#define LEGACY_MSR_COUNT     10 /* counters addressable through PMCn, A_PMCn and PERFEVTSELn */
#define FIXED_MSR_COUNT	     8
#define CHECKPOINTED_COUNTER 2
#define RDPMC_NUMBER	     BITS(4, 0)
#define FIRMWARE_FIXED_CTRL  0x330 /* value left by server power management firmware */

/* These MSRs qualify events. Only the load latency threshold has an effect; the others only store a value. */
#define MSR_OFFCORE_RSP(n) (0x1a6 + (n))
#define MSR_SNOOP_RSP(n)   (0x1328 + (n))
#define MSR_PEBS_FRONTEND  0x3f7

static const struct qualifier {
	u32 msr;
	u64 cores;
} qualifiers[] = {
	{ MSR_OFFCORE_RSP(0), CORES(NHM, CGC) | CORES(SLM, DKT) },
	{ MSR_OFFCORE_RSP(1), CORES(NHM, CGC) | CORES(SLM, DKT) },
	{ MSR_SNOOP_RSP(0), CORES(CMT, DKT) },
	{ MSR_SNOOP_RSP(1), CORES(CMT, DKT) },
	{ MSR_PEBS_LD_LAT, CORES(NHM, CGC) | CORES(TNT, DKT) },
	{ MSR_PEBS_FRONTEND, CORES(SKL, CGC) },
};

struct counters {
	u64 fixed_ctrl;
	u64 qualifier[ARRAY_SIZE(qualifiers)];
};

enum msr_range { NO_MSR_RANGE, LEGACY_COUNTER, FULL_WIDTH_COUNTER, FIXED_COUNTER, V6_COUNTER, SELECTOR };

struct counter_msr {
	enum msr_range range;
	unsigned counter_index;
};

static struct counter_msr decode_v6_msr(struct cpu *cpu, u32 msr)
{
	unsigned counter_index = (msr - MSR_V6_PMC(0)) / MSR_V6_STRIDE;

	if (counter_index >= FIXED_COUNTER(FIXED_MSR_COUNT))
		return (struct counter_msr){ NO_MSR_RANGE, 0 };
	if (msr == MSR_V6_PMC(counter_index))
		return (struct counter_msr){ V6_COUNTER, counter_index };
	if (msr == MSR_V6_PERFEVTSEL(5) && is_injected(cpu, &v6_select_crossed))
		return (struct counter_msr){ SELECTOR, 4 };
	if (msr == MSR_V6_PERFEVTSEL(counter_index) && counter_index < FIRST_FIXED_COUNTER)
		return (struct counter_msr){ SELECTOR, counter_index };
	return (struct counter_msr){ NO_MSR_RANGE, 0 };
}

static struct counter_msr decode_msr(struct cpu *cpu, u32 msr)
{
	const struct intel_pmu_info *pmu_info = intel_get_pmu_info(cpu);

	if (msr - MSR_PMC(0) < LEGACY_MSR_COUNT)
		return (struct counter_msr){ LEGACY_COUNTER, msr - MSR_PMC(0) };
	if (msr - MSR_PERFEVTSEL(0) < LEGACY_MSR_COUNT)
		return (struct counter_msr){ SELECTOR, msr - MSR_PERFEVTSEL(0) };
	if (msr - MSR_A_PMC(0) < LEGACY_MSR_COUNT && (pmu_info->capabilities & PERF_CAP_FULL_WIDTH))
		return (struct counter_msr){ FULL_WIDTH_COUNTER, msr - MSR_A_PMC(0) };
	if (msr - MSR_FIXED_CTR(0) < FIXED_MSR_COUNT)
		return (struct counter_msr){ FIXED_COUNTER, FIXED_COUNTER(msr - MSR_FIXED_CTR(0)) };
	return pmu_info->version >= 6 ? decode_v6_msr(cpu, msr) : (struct counter_msr){ NO_MSR_RANGE, 0 };
}

static enum access_path get_access_path(struct counter_msr address)
{
	return address.range == LEGACY_COUNTER || address.range == FIXED_COUNTER ? VIA_MSR : VIA_ALIAS;
}

static bool is_counter_present(struct cpu *cpu, unsigned counter_index)
{
	return (intel_get_pmu_info(cpu)->counters & BIT(counter_index)) &&
	       !counter_is_missing(cpu, counter_index);
}

static u64 *find_qualifier(struct cpu *cpu, struct counters *counters, u32 msr)
{
	for (size_t i = 0; i < ARRAY_SIZE(qualifiers) && !cpu->virtual; i++)
		if (qualifiers[i].msr == msr &&
		    is_core_in(intel_get_pmu_info(cpu)->core, qualifiers[i].cores))
			return &counters->qualifier[i];
	return NULL;
}

u64 get_load_latency_threshold(struct cpu *cpu)
{
	const u64 *threshold = find_qualifier(cpu, unit_get_state(cpu, "intel_counters"), MSR_PEBS_LD_LAT);

	return threshold ? *threshold : 0;
}

static void program_counter(struct cpu *cpu, unsigned counter_index, struct counter_config *config)
{
	if (config->enabled && config->select != counter_get_config(cpu, counter_index)->select)
		pebs_check_stopped(cpu, counter_index);
	if (counter_index < FIRST_FIXED_COUNTER)
		program_counter_with_errata(cpu, counter_index, config);
	else
		counter_program(cpu, counter_index, config);
	overflow_errata_on_enable_write(cpu);
}

static enum access_result write_select(struct cpu *cpu, unsigned counter_index, u64 select)
{
	u64 valid = intel_get_pmu_info(cpu)->select_bits &
		    ~(counter_index == CHECKPOINTED_COUNTER ? 0 : EVTSEL_IN_TXCP);
	struct counter_config config = decode_event_select(select & valid, 0);

	if ((select & ~valid) && !is_injected(cpu, &select_reserved))
		return RAISE_GP;
	decode_general_event(cpu, counter_index, &config);
	program_counter(cpu, counter_index, &config);
	on_controls_changed(cpu);
	return HANDLED;
}

static u64 get_valid_fixed_ctrl_bits(const struct intel_pmu_info *pmu_info)
{
	u64 field = FIXED_CTRL_OS | FIXED_CTRL_USR | FIXED_CTRL_PMI;
	u64 bits = 0;

	if (pmu_info->select_bits & EVTSEL_ANYTHREAD)
		field |= FIXED_CTRL_ANYTHREAD;
	if (pmu_info->select_bits & EVTSEL_ADAPTIVE)
		field |= FIXED_CTRL_ADAPTIVE;
	for_each_bit(fixed_index, pmu_info->counters >> GLOBAL_FIXED_SHIFT)
		bits |= FIXED_CTRL(fixed_index, field);
	return bits;
}

/* The `select` value of a fixed counter is its field of FIXED_CTR_CTRL, shifted down to bit 0. */
static void program_fixed(struct cpu *cpu, unsigned fixed_index, u64 ctrl)
{
	u64 lower_counters =
		(intel_get_pmu_info(cpu)->counters >> GLOBAL_FIXED_SHIFT) & make_low_mask(fixed_index);
	unsigned field_index = fixed_index - (lower_counters != make_low_mask(fixed_index) &&
					      is_injected(cpu, &hole_shifts_control));
	u64 field = (ctrl >> (FIXED_CTRL_STRIDE * field_index)) & FIXED_CTRL_ALL;
	bool swapped = fixed_index == FIXED_INSTRUCTIONS && is_injected(cpu, &fixed_rings_swapped);
	struct counter_config config = { .select = field, .interrupt = field & FIXED_CTRL_PMI };

	if (field & FIXED_CTRL_OS)
		config.rings |= swapped ? RING_USER : RING_KERNEL;
	if (field & FIXED_CTRL_USR)
		config.rings |= swapped ? RING_KERNEL : RING_USER;
	if (fixed_index == FIXED_CORE_CYCLES && is_injected(cpu, &fixed_pmi_lost))
		config.interrupt = false;
	config.enabled = config.rings;
	decode_fixed_event(cpu, fixed_index, &config);
	program_counter(cpu, FIXED_COUNTER(fixed_index), &config);
}

static enum access_result write_fixed_ctrl(struct cpu *cpu, struct counters *counters, u64 ctrl)
{
	const struct intel_pmu_info *pmu_info = intel_get_pmu_info(cpu);

	if (ctrl & ~get_valid_fixed_ctrl_bits(pmu_info))
		return RAISE_GP;
	counters->fixed_ctrl = ctrl;
	for_each_bit(fixed_index, pmu_info->counters >> GLOBAL_FIXED_SHIFT)
		program_fixed(cpu, fixed_index, ctrl);
	on_controls_changed(cpu);
	return HANDLED;
}

static bool is_write_sign_extended(struct cpu *cpu, struct counter_msr address)
{
	return address.range == LEGACY_COUNTER && !is_core_in(intel_get_pmu_info(cpu)->core, CORES(ZXD, ZXE));
}

static enum access_result write_counter(struct cpu *cpu, struct counter_msr address, u64 value)
{
	u64 mask = make_low_mask(get_counter_width(intel_get_pmu_info(cpu), address.counter_index));

	if (address.range != LEGACY_COUNTER && (value & ~mask) && !is_injected(cpu, &wide_write_accepted))
		return RAISE_GP;
	if (is_write_sign_extended(cpu, address))
		value = address.counter_index == 2 && is_injected(cpu, &no_sign_extension)
				? (u32)value
				: sign_extend(value, 32);
	pebs_check_stopped(cpu, address.counter_index);
	pebs_on_counter_write(cpu, address.counter_index);
	value = errata_on_counter_write(cpu, address.counter_index, value);
	counter_write(cpu, address.counter_index, value & mask, get_access_path(address));
	return HANDLED;
}

static enum access_result counters_wrmsr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	struct counter_msr address = decode_msr(cpu, msr);
	u64 *qualifier = find_qualifier(cpu, self, msr);

	if (qualifier)
		return store_msr(qualifier, value, UINT64_MAX);
	if (msr == MSR_FIXED_CTR_CTRL && intel_get_pmu_info(cpu)->version >= 2)
		return write_fixed_ctrl(cpu, self, value);
	if (address.range == NO_MSR_RANGE)
		return UNHANDLED;
	if (!is_counter_present(cpu, address.counter_index))
		return RAISE_GP;
	return address.range == SELECTOR ? write_select(cpu, address.counter_index, value)
					 : write_counter(cpu, address, value);
}

/* Intel does not document the wrong value of BV80. The model returns the selector four counters below. */
static u64 read_select(struct cpu *cpu, unsigned counter_index)
{
	if ((BIT(counter_index) & UPPER_COUNTERS) && should_trigger_erratum(cpu, &bv80, 2))
		counter_index -= find_first_bit(UPPER_COUNTERS);
	return counter_read_select(cpu, counter_index);
}

static enum access_result counters_rdmsr(struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	struct counters *counters = self;
	struct counter_msr address = decode_msr(cpu, msr);
	const u64 *qualifier = find_qualifier(cpu, self, msr);

	if (msr == MSR_FIXED_CTR_CTRL && intel_get_pmu_info(cpu)->version >= 2)
		return return_msr_value(value, counters->fixed_ctrl);
	if (qualifier)
		return return_msr_value(value, *qualifier);
	if (address.range == NO_MSR_RANGE)
		return UNHANDLED;
	if (!is_counter_present(cpu, address.counter_index))
		return RAISE_GP;
	if (address.range == SELECTOR)
		return return_msr_value(value, read_select(cpu, address.counter_index));
	return return_msr_value(value, counter_read(cpu, address.counter_index, get_access_path(address)));
}

static enum access_result counters_rdpmc(struct cpu *cpu, void *self, u32 index, u64 *value)
{
	unsigned counter_index = (index & RDPMC_NUMBER) + (index & RDPMC_FIXED ? FIRST_FIXED_COUNTER : 0);

	(void)self;
	if (index == RDPMC_METRICS && intel_get_pmu_info(cpu)->metrics)
		return UNHANDLED;
	if ((index & ~(RDPMC_FIXED | RDPMC_NUMBER)) ||
	    !(intel_get_pmu_info(cpu)->counters & BIT(counter_index)))
		return RAISE_GP;
	return return_msr_value(value, counter_read(cpu, counter_index, VIA_RDPMC));
}

static void start_firmware_counters(struct cpu *cpu, struct counters *counters)
{
	const struct intel_pmu_info *pmu_info = intel_get_pmu_info(cpu);
	u64 fixed = GLOBAL_FIXED(FIXED_CORE_CYCLES) | GLOBAL_FIXED(FIXED_REFERENCE_CYCLES);

	if ((pmu_info->counters & fixed) == fixed &&
	    (seed_get() == 1 || get_seeded_choice("firmware-takes-fixed", 2))) {
		write_fixed_ctrl(cpu, counters, FIRMWARE_FIXED_CTRL);
		counters_set_enabled(cpu, counters_get_enabled(cpu) | fixed);
	} else if (pmu_info->counters & BIT(0)) {
		write_select(cpu, 0, CODE(0x3c, 0x00) | EVTSEL_USR | EVTSEL_OS | EVTSEL_EN);
	}
}

static void counters_reset(struct cpu *cpu, void *self)
{
	const struct intel_pmu_info *pmu_info = intel_get_pmu_info(cpu);

	for_each_bit(counter_index, pmu_info->counters)
		counter_define(cpu, counter_index, get_counter_width(pmu_info, counter_index));
	counters_set_enabled(cpu, pmu_info->counters &
					  (has_intel_erratum(cpu, &aaj83) ? UINT64_MAX : GLOBAL_GENERAL_ALL));
	if (is_counter_owned_by_firmware(cpu))
		start_firmware_counters(cpu, self);
}

/*
 * This unit is reset last, because starting the firmware's counter calls the other units' on_controls_changed
 * hooks.
 */
UNIT(intel_counters, .size = sizeof(struct counters), .order = 1, .applies = has_intel_pmu,
     .reset = counters_reset, .rdmsr = counters_rdmsr, .wrmsr = counters_wrmsr, .rdpmc = counters_rdpmc);

REQUIRE_FOR_FILE(has_intel_pmu(cpu), "an Intel PMU");
REQUIRE(intel_get_pmu_info(cpu)->capabilities &PERF_CAP_FULL_WIDTH, "full-width counter writes",
	&wide_write_accepted);
REQUIRE(has_counter(cpu, 4), "more than four general counters", &bv80_fault);
REQUIRE(intel_get_pmu_info(cpu)->version >= 2, "fixed counters", &fixed_rings_swapped, &fixed_pmi_lost);
REQUIRE(intel_get_pmu_info(cpu)->version >= 6, "PMU version 6", &v6_select_crossed);
REQUIRE((intel_get_pmu_info(cpu)->counters >> GLOBAL_FIXED_SHIFT) &
		((intel_get_pmu_info(cpu)->counters >> GLOBAL_FIXED_SHIFT) + 1),
	"a gap in the bitmap of fixed counters, as on Skymont", &hole_shifts_control);
