/*
 * Models AMD's core counters: the legacy and extended MSRs, merged pairs and the PerfMonV2 global registers.
 */
#include "model/amd/errata.h"
#include "model/amd/events.h"
#include "model/counter_set.h"
#include "model/lvt.h"
#include "model/seed.h"
#include "model/unit.h"
#include "pmu/amd/regs.h"

FAULT(merge_no_carry, "merge-no-carry", "zen4",
      "a merged pair does not carry from bit 47 into the odd counter");
FAULT(merge_drops, "merge-drops-counts", "zen4", "a merged pair loses one count in 1,000");
FAULT(status_writable, "status-writable", "zen4",
      "a write to the read-only global status register changes it");
FAULT(status_needs_int, "status-needs-int", "zen4",
      "an overflow sets its status bit only if the selector has INT set");
FAULT(set_interrupts, "status-set-interrupts", "zen4",
      "setting a counter's bit through StatusSet raises a PMI");
FAULT(host_only_gp, "host-only-gp", "zen4", "writing an event selector with HostOnly set raises #GP");
FAULT(prec_ret_not_stored, "prec-ret-not-stored", "zen5",
      "the selector of counter 2 does not store PREC_RET");

/* These are the writable bits of PERF_CTL. The other bits read as 0, and setting them does not raise #GP. */
#define SELECT_BITS_KVM	 (BITS(35, 0) & ~(BIT(19) | BIT(21)))
#define SELECT_BITS_ZEN	 ((BITS(35, 0) & ~BIT(21)) | AMD_EVTSEL_GUEST_ONLY | AMD_EVTSEL_HOST_ONLY)
#define SELECT_BITS_ZEN3 (SELECT_BITS_ZEN | BIT(42) | AMD_EVTSEL_EXACT_RETIRE)

#define MAX_STATUS_LAG 448 /* events; as many ops as Zen 5 has in flight */

#define MERGED_WIDTH 64
#define MERGED_HIGH  BITS(63, AMD_COUNTER_WIDTH)

#define EVENT_CYCLES	      0x76
#define FIRST_FAMILY_TO_MERGE 0x17
#define FAMILY_ZEN3	      0x19
#define MSR_EFER	      0xc0000080
#define EFER_SVME	      BIT(12)
#define RDPMC_UNCORE_END      16

struct amd_counters {
	unsigned count;
	bool extended, v2;
	bool svm_enabled;
	/* events from a wrap until the status bit of a running counter without INT is visible */
	u64 status_lag;
	u64 lagging; /* mask of the counters that have wrapped since they were written */
	u64 select_bits;
	u64 merged; /* mask of even counters merged with the next counter */
};

/* Identifies the PERF_CTL or PERF_CTR register that an MSR address refers to. */
struct counter_msr {
	unsigned counter_index;
	bool is_select;
	enum access_path path;
};

static bool decode_msr(const struct amd_counters *amd, u32 msr, struct counter_msr *decoded)
{
	const u32 legacy = msr - MSR_AMD_LEGACY_PERF_CTL(0), extended = msr - MSR_AMD_PERF_CTL(0);

	if (legacy < 2 * AMD_LEGACY_COUNTERS)
		*decoded = (struct counter_msr){ legacy % AMD_LEGACY_COUNTERS, legacy < AMD_LEGACY_COUNTERS,
						 amd->extended ? VIA_ALIAS : VIA_MSR };
	else if (amd->extended && extended < 2 * amd->count)
		*decoded = (struct counter_msr){ extended / 2, extended % 2 == 0, VIA_MSR };
	else
		return false;
	return true;
}

static bool is_upper_half(const struct amd_counters *amd, unsigned counter_index)
{
	return amd->merged << 1 & BIT(counter_index);
}

static u64 read_counter(struct cpu *cpu, const struct amd_counters *amd, unsigned counter_index,
			enum access_path path)
{
	if (is_upper_half(amd, counter_index))
		return FIELD_GET(MERGED_HIGH, counter_read(cpu, counter_index - 1, path));
	return counter_read(cpu, counter_index, path);
}

static void write_counter(struct cpu *cpu, const struct amd_counters *amd, unsigned counter_index, u64 value,
			  enum access_path path)
{
	if (is_upper_half(amd, counter_index)) {
		counter_index--;
		value = FIELD_PREP(MERGED_HIGH, value) |
			(counter_read(cpu, counter_index, VIA_MSR) & ~MERGED_HIGH);
	} else if (amd->merged & BIT(counter_index)) {
		value = (counter_read(cpu, counter_index, VIA_MSR) & MERGED_HIGH) | (value & ~MERGED_HIGH);
	}
	counter_write(cpu, counter_index, value, path);
}

/*
 * Merges or splits counters `odd` - 1 and `odd`. While they are merged, the even counter stores all 64 bits.
 */
static void set_merged(struct cpu *cpu, struct amd_counters *amd, unsigned odd, bool merged)
{
	const unsigned even = odd - 1;

	if (merged == is_upper_half(amd, odd))
		return;
	const u64 high = read_counter(cpu, amd, odd, VIA_MSR);

	amd->merged ^= BIT(even);
	counter_define(cpu, even, merged ? MERGED_WIDTH : AMD_COUNTER_WIDTH);
	write_counter(cpu, amd, odd, high, VIA_MSR);
}

/* Zen 3 stores bit 43 in every selector. On later cores it is reserved, except as PREC_RET. */
static u64 mask_select(struct cpu *cpu, const struct amd_counters *amd, unsigned counter_index, u64 select)
{
	select &= amd->select_bits;
	if (!(select & AMD_EVTSEL_EXACT_RETIRE) || is_zen3(cpu))
		return select;
	if (counter_index != AMD_EXACT_RETIRE_COUNTER || !has_prec_ret(cpu))
		report_misuse(cpu, "set the reserved bit 43 in the selector of counter %u", counter_index);
	return is_injected(cpu, &prec_ret_not_stored) ? select & ~AMD_EVTSEL_EXACT_RETIRE : select;
}

/* With HostOnly or GuestOnly, a counter needs EFER.SVME (APM table 13-4). The model runs no SVM guest. */
static bool counts_in_host(const struct amd_counters *amd, u64 select)
{
	if (select & AMD_EVTSEL_HOST_ONLY)
		return amd->svm_enabled;
	return !(select & AMD_EVTSEL_GUEST_ONLY);
}
/*
 * Miss events are speculative. Prefetches hide some of the misses, and page walks and wrong paths add others.
 */
static void scale_misses(struct counter_config *config)
{
	static const struct {
		u16 multiplier, divisor;
	} scales[] = { { 1, 1 }, { 1, 1 }, { 1, 3 }, { 4, 1 } };

	if (!(config->events & BITS(EV_ITLB_WALK, EV_L1D_MISS)))
		return;
	const unsigned index = get_seeded_variant("AMD events per miss", ARRAY_SIZE(scales));

	config->multiplier = scales[index].multiplier;
	config->divisor = scales[index].divisor;
}

static void write_select(struct cpu *cpu, struct amd_counters *amd, unsigned counter_index, u64 select)
{
	struct counter_config config = decode_event_select(select, amd_get_selected_events(cpu, select));
	const bool merge = config.enabled && amd_get_event_code(select) == AMD_EVENT_MERGE;

	if (merge && (counter_index % 2 == 0 || cpu->family < FIRST_FAMILY_TO_MERGE))
		report_misuse(cpu, "enabled the merge event on counter %u, which cannot be an upper half",
			      counter_index);
	else if (counter_index % 2)
		set_merged(cpu, amd, counter_index, merge);

	if (!counts_in_host(amd, select))
		config.events = 0;
	scale_misses(&config);
	/* A counter increments by at most 15 per cycle, so FLOP events undercount without a merged pair. */
	if ((config.events & EVS_FLOPS) && !(amd->merged & BIT(counter_index)) && !cpu->virtual &&
	    cpu->family >= FIRST_FAMILY_TO_MERGE) {
		config.multiplier = 15;
		config.divisor = 16;
	}
	config.no_status = is_injected(cpu, &status_needs_int) && !config.interrupt;
	counter_program(cpu, counter_index, &config);
}

static void write_efer(struct cpu *cpu, struct amd_counters *amd, u64 efer)
{
	amd->svm_enabled = efer & EFER_SVME;
	for (unsigned counter_index = 0; counter_index < amd->count; counter_index++)
		if (counter_get_config(cpu, counter_index)->select & AMD_EVTSEL_HOST_ONLY)
			write_select(cpu, amd, counter_index, counter_get_config(cpu, counter_index)->select);
}

static bool on_overflow(struct cpu *cpu, void *self, unsigned counter_index)
{
	struct amd_counters *amd = self;

	if (amd->status_lag && !counter_get_config(cpu, counter_index)->interrupt)
		amd->lagging |= BIT(counter_index);
	return false;
}

static u64 read_global_status(struct cpu *cpu, const struct amd_counters *amd)
{
	u64 status = counters_guest_read_status(cpu);

	for_each_bit(counter_index, amd->lagging & counters_get_running(cpu))
		if (counter_read(cpu, counter_index, VIA_MSR) < amd->status_lag)
			status &= ~BIT(counter_index);
	return status;
}

static enum access_result amd_rdmsr(struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	const struct amd_counters *amd = self;
	struct counter_msr address;

	if (decode_msr(amd, msr, &address)) {
		if (counter_is_missing(cpu, address.counter_index))
			return RAISE_GP;
		*value = address.is_select ? counter_read_select(cpu, address.counter_index)
					   : read_counter(cpu, amd, address.counter_index, address.path);
	} else if (!amd->v2 || msr < MSR_AMD_GLOBAL_STATUS || msr > MSR_AMD_GLOBAL_STATUS_SET) {
		return UNHANDLED;
	} else if (msr == MSR_AMD_GLOBAL_STATUS) {
		*value = read_global_status(cpu, amd);
	} else {
		*value = msr == MSR_AMD_GLOBAL_CTL ? counters_get_enabled(cpu) : 0;
	}
	return HANDLED;
}

static enum access_result write_global_msr(struct cpu *cpu, const struct amd_counters *amd, u32 msr,
					   u64 value)
{
	const u64 counters = make_low_mask(amd->count);

	switch (msr) {
	case MSR_AMD_GLOBAL_STATUS:
		if (is_injected(cpu, &status_writable))
			counters_change_status(cpu, counters, value & counters);
		return HANDLED;
	case MSR_AMD_GLOBAL_CTL:
		counters_set_enabled(cpu, value & counters);
		return HANDLED;
	case MSR_AMD_GLOBAL_STATUS_CLR:
		counters_guest_clear_status(cpu, value);
		return HANDLED;
	case MSR_AMD_GLOBAL_STATUS_SET:
		counters_guest_set_status(cpu, value & counters);
		if (is_injected(cpu, &set_interrupts) && (value & counters))
			pmi_raise(cpu);
		return HANDLED;
	default:
		return UNHANDLED;
	}
}

static enum access_result amd_wrmsr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	struct amd_counters *amd = self;
	struct counter_msr address;

	if (msr == MSR_EFER) {
		write_efer(cpu, amd, value);
		return UNHANDLED;
	}
	if (!decode_msr(amd, msr, &address))
		return amd->v2 ? write_global_msr(cpu, amd, msr, value) : UNHANDLED;
	if (counter_is_missing(cpu, address.counter_index))
		return RAISE_GP;
	if (address.is_select && (value & AMD_EVTSEL_HOST_ONLY) && is_injected(cpu, &host_only_gp))
		return RAISE_GP;
	if (address.is_select)
		write_select(cpu, amd, address.counter_index,
			     mask_select(cpu, amd, address.counter_index, value));
	else
		write_counter(cpu, amd, address.counter_index, value, address.path);
	amd->lagging &= ~BIT(address.counter_index);
	return HANDLED;
}

/*
 * On silicon, the RDPMC indices after the core counters select data fabric and L3 counters. They are not
 * modelled and read as 0.
 */
static enum access_result amd_rdpmc(struct cpu *cpu, void *self, u32 index, u64 *value)
{
	const struct amd_counters *amd = self;

	if (index >= amd->count && (cpu->virtual || !amd->extended || index >= RDPMC_UNCORE_END))
		return RAISE_GP;
	*value = index < amd->count ? read_counter(cpu, amd, index, VIA_RDPMC) : 0;
	return HANDLED;
}

static u64 adjust_merged_count(struct cpu *cpu, void *self, unsigned counter_index, u64 count)
{
	const struct amd_counters *amd = self;

	if (!(amd->merged & BIT(counter_index)))
		return count;
	if (is_injected(cpu, &merge_no_carry) &&
	    count > (~counter_read(cpu, counter_index, VIA_MSR) & ~MERGED_HIGH))
		counter_write(cpu, counter_index,
			      counter_read(cpu, counter_index, VIA_MSR) - BIT(AMD_COUNTER_WIDTH), VIA_MSR);
	return count - count_injected_faults(cpu, &merge_drops, count, 1000);
}

static void reset_counters(struct cpu *cpu, void *self)
{
	const struct cpuid perfmon = get_guest_cpuid(cpu, CPUID_AMD_PERFMON, 0);
	struct amd_counters *amd = self;

	amd->extended = get_guest_cpuid(cpu, CPUID_AMD_FEATURES, 0).ecx & AMD_FEATURES_ECX_PERFCTR_CORE;
	amd->v2 = perfmon.eax & AMD_PERFMON_EAX_V2;
	amd->count = amd->extended ? AMD_CORE_COUNTERS : AMD_LEGACY_COUNTERS;
	if (amd->v2 && FIELD_GET(AMD_PERFMON_EBX_COUNTERS, perfmon.ebx))
		amd->count = MAX(FIELD_GET(AMD_PERFMON_EBX_COUNTERS, perfmon.ebx), AMD_LEGACY_COUNTERS);
	amd->select_bits = cpu->virtual		       ? SELECT_BITS_KVM
			   : cpu->family < FAMILY_ZEN3 ? SELECT_BITS_ZEN
						       : SELECT_BITS_ZEN3;
	/* The width of the counter mask depends on the implementation (APM table 13-5). */
	if (cpu->family >= FAMILY_ZEN5 && !cpu->virtual && get_seeded_variant("7-bit counter mask", 2))
		amd->select_bits &= ~BIT(find_last_bit(EVTSEL_CMASK));
	amd->status_lag = get_seeded_variant("status lag", 2) * MAX_STATUS_LAG;

	for (unsigned counter_index = 0; counter_index < amd->count; counter_index++)
		counter_define(cpu, counter_index, AMD_COUNTER_WIDTH);
	counters_set_enabled(cpu, make_low_mask(amd->count));
	if (is_counter_owned_by_firmware(cpu))
		write_select(cpu, amd, get_seeded_choice("firmware's counter", amd->count),
			     EVENT_CYCLES | EVTSEL_USR | EVTSEL_OS | EVTSEL_EN);
	if (is_status_stale(cpu))
		counters_change_status(cpu, 0, get_random_between(cpu, 1, make_low_mask(amd->count)));
}

static bool is_amd(struct cpu *cpu)
{
	return cpu->vendor == VENDOR_AMD;
}

UNIT(amd_counters, .size = sizeof(struct amd_counters), .applies = is_amd, .reset = reset_counters,
     .rdmsr = amd_rdmsr, .wrmsr = amd_wrmsr, .rdpmc = amd_rdpmc, .count = adjust_merged_count,
     .overflow = on_overflow);

REQUIRE_FOR_FILE(is_amd(cpu), "an AMD PMU");
REQUIRE(cpu->family >= FIRST_FAMILY_TO_MERGE, "merged counter pairs (family 17h or later)", &merge_no_carry,
	&merge_drops);
REQUIRE(get_guest_cpuid(cpu, CPUID_AMD_PERFMON, 0).eax &AMD_PERFMON_EAX_V2, "PerfMonV2", &status_writable,
	&status_needs_int, &set_interrupts);
REQUIRE(has_prec_ret(cpu), "PREC_RET", &prec_ret_not_stored);
