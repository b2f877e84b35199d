/* This file enumerates the PMU of AMD CPUs since K10, and of Hygon CPUs, from CPUID. */
#include "pmu/amd/ibs_regs.h"
#include "pmu/pmu.h"

/* Family 15h counts cycles only on counters 0 to 2. */
#define BULLDOZER_CYCLE_COUNTERS BITS(2, 0)

/*
 * Each row gives an encoding and the range of cores that document it. A range that starts at CORE_UNKNOWN
 * also covers unknown and future cores.
 */
static const struct {
	enum event_id event;
	u64 select;
	enum core first, last;
} encodings[] = {
	{ EV_CYCLES, AMD_EVENT(0x076, 0), CORE_UNKNOWN, CORE_ZEN5 },
	{ EV_INSTRUCTIONS, AMD_EVENT(0x0c0, 0), CORE_UNKNOWN, CORE_ZEN5 },
	{ EV_BRANCHES, AMD_EVENT(0x0c2, 0), CORE_UNKNOWN, CORE_ZEN5 },
	{ EV_MISPREDICTS, AMD_EVENT(0x0c3, 0), CORE_UNKNOWN, CORE_ZEN5 },
	{ EV_TAKEN, AMD_EVENT(0x0c4, 0), CORE_UNKNOWN, CORE_ZEN5 },
	{ EV_FAR, AMD_EVENT(0x0c6, 0), CORE_K10, CORE_ZEN5 },
	{ EV_RETURNS, AMD_EVENT(0x0c8, 0), CORE_K10, CORE_ZEN5 },
	{ EV_CONDITIONAL, AMD_EVENT(0x0d1, 0), CORE_ZEN1, CORE_ZEN5 },
	{ EV_REF_CYCLES, AMD_EVENT(0x120, 0x01), CORE_ZEN4, CORE_ZEN5 },
	{ EV_SMIS, AMD_EVENT(0x02b, 0), CORE_ZEN2, CORE_ZEN5 },
	{ EV_CACHE_REFERENCES, AMD_EVENT(0x060, 0xff), CORE_ZEN1, CORE_ZEN5 },
	{ EV_CACHE_MISSES, AMD_EVENT(0x064, 0x09), CORE_ZEN1, CORE_ZEN5 },
	{ EV_DTLB_MISSES, AMD_EVENT(0x045, 0xff), CORE_ZEN1, CORE_ZEN5 },
	{ EV_ITLB_MISSES, AMD_EVENT(0x085, 0xff), CORE_ZEN1, CORE_ZEN5 },
	{ EV_FLOPS, AMD_EVENT(0x003, 0xff), CORE_ZEN1, CORE_ZEN3 },
	{ EV_FLOPS, AMD_EVENT(0x003, 0x1f), CORE_ZEN4, CORE_ZEN4 },
	{ EV_FLOPS, AMD_EVENT(0x003, 0x0f), CORE_ZEN5, CORE_ZEN5 },
};

static void decode_events(struct pmu *pmu)
{
	for (size_t i = 0; i < ARRAY_SIZE(encodings); i++)
		if (core_is_between(&pmu->cpu_info, encodings[i].first, encodings[i].last))
			pmu->event[encodings[i].event] = (struct event){ encodings[i].select, pmu->present };

	pmu->event[EV_FLOPS].counters &= EVEN_COUNTERS;
	if (pmu->cpu_info.core == CORE_BULLDOZER)
		pmu->event[EV_CYCLES].counters &= BULLDOZER_CYCLE_COUNTERS;
	if (pmu->cpu_info.family >= FAMILY_ZEN)
		pmu->merge_select = AMD_EVENT(AMD_EVENT_MERGE, 0);
}

static void decode_counters(struct pmu *pmu, unsigned count, bool extended)
{
	pmu->width = AMD_COUNTER_WIDTH;
	pmu->present = make_low_mask(count);

	for (unsigned n = 0; n < count; n++) {
		struct counter_regs *regs = &pmu->counter[n];

		*regs = (struct counter_regs){
			.control = extended ? MSR_AMD_PERF_CTL(n) : MSR_AMD_LEGACY_PERF_CTL(n),
			.count = extended ? MSR_AMD_PERF_CTR(n) : MSR_AMD_LEGACY_PERF_CTR(n),
			.rdpmc = n,
			.mask = make_low_mask(AMD_COUNTER_WIDTH)
		};
		if (extended && n < AMD_LEGACY_COUNTERS) {
			regs->alias_control = MSR_AMD_LEGACY_PERF_CTL(n);
			regs->alias_count = MSR_AMD_LEGACY_PERF_CTR(n);
		}
	}
}

void amd_decode_cpuid(struct pmu *pmu, cpuid_reader *read)
{
	struct cpuid features = read(CPUID_AMD_FEATURES, 0);
	struct cpuid capacity = read(CPUID_AMD_CAPACITY, 0);
	struct cpuid perfmon = read(CPUID_AMD_PERFMON, 0);
	bool extended = features.ecx & AMD_FEATURES_ECX_PERFCTR_CORE;
	unsigned count = extended ? AMD_CORE_COUNTERS : AMD_LEGACY_COUNTERS;

	if (extended && perfmon.eax & AMD_PERFMON_EAX_V2) {
		count = FIELD_GET(AMD_PERFMON_EBX_COUNTERS, perfmon.ebx) ?: AMD_CORE_COUNTERS;
		pmu->version = 2;
		pmu->global_ctrl = MSR_AMD_GLOBAL_CTL;
		pmu->global_status = MSR_AMD_GLOBAL_STATUS;
		pmu->status_clear = MSR_AMD_GLOBAL_STATUS_CLR;
		pmu->status_set = MSR_AMD_GLOBAL_STATUS_SET;
	}
	decode_counters(pmu, count, extended);
	decode_events(pmu);
	pmu->min_period = 2;

	pmu->ibs = features.ecx & AMD_FEATURES_ECX_IBS;
	pmu->brs = capacity.ebx & AMD_CAPACITY_EBX_BRS;
	pmu->lbr = perfmon.eax & AMD_PERFMON_EAX_LBR_V2;
	pmu->amd.ibs_caps = read(CPUID_IBS, 0).eax;
	pmu->amd.irperf = capacity.ebx & AMD_CAPACITY_EBX_IRPERF;
	if (pmu->lbr)
		pmu->amd.lbr_depth = FIELD_GET(AMD_PERFMON_EBX_LBR_DEPTH, perfmon.ebx);
	pmu->amd.lbr_freeze = perfmon.eax & AMD_PERFMON_EAX_FREEZE;
	if (pmu->amd.lbr_freeze)
		pmu->status_flags = AMD_GLOBAL_STATUS_LBRS_FROZEN | AMD_GLOBAL_STATUS_COUNTERS_FROZEN;
}
