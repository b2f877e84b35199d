/* These event encodings come from the SDM's architectural events and from Intel's perfmon lists. */
#include "lib/string.h"
#include "pmu/errata.h"
#include "pmu/intel/regs.h"
#include "pmu/pmu.h"

#define BR_INST_RETIRED(umask) INTEL_EVENT(0xc4, umask)
#define UMASK2_1	       BIT(40)

static const struct {
	enum event_id event;
	u64 select;
} architectural[] = {
	[ARCH_EVENT_CORE_CYCLES] = { EV_CYCLES, INTEL_EVENT(0x3c, 0x00) },
	[ARCH_EVENT_INSTRUCTIONS] = { EV_INSTRUCTIONS, INTEL_EVENT(0xc0, 0x00) },
	[ARCH_EVENT_REFERENCE_CYCLES] = { EV_REF_CYCLES, INTEL_EVENT(0x3c, 0x01) },
	[ARCH_EVENT_LLC_REFERENCES] = { EV_CACHE_REFERENCES, INTEL_EVENT(0x2e, 0x4f) },
	[ARCH_EVENT_LLC_MISSES] = { EV_CACHE_MISSES, INTEL_EVENT(0x2e, 0x41) },
	[ARCH_EVENT_BRANCHES] = { EV_BRANCHES, BR_INST_RETIRED(0x00) },
	[ARCH_EVENT_BRANCH_MISSES] = { EV_MISPREDICTS, INTEL_EVENT(0xc5, 0x00) },
	[ARCH_EVENT_SLOTS] = { EV_SLOTS, INTEL_EVENT(0xa4, 0x01) },
};

static const enum event_id fixed_events[] = {
	[FIXED_INSTRUCTIONS] = EV_INSTRUCTIONS,
	[FIXED_CORE_CYCLES] = EV_CYCLES,
	[FIXED_REFERENCE_CYCLES] = EV_REF_CYCLES,
	[FIXED_SLOTS] = EV_SLOTS,
};

struct encoding {
	enum event_id event;
	enum core first, last;
	u64 select;
	u64 allowed_counters; /* mask of the counters that can count it, or 0 for all */
};

static const struct encoding model_specific[] = {
	{ EV_CONDITIONAL, CORE_NEHALEM, CORE_SKYLAKE, BR_INST_RETIRED(0x01), 0 },
	{ EV_CONDITIONAL, CORE_ICE_LAKE, CORE_REDWOOD_COVE, BR_INST_RETIRED(0x11), 0 },
	{ EV_CONDITIONAL, CORE_LION_COVE, CORE_LION_COVE, BR_INST_RETIRED(0x11) | UMASK2_1, 0 },
	{ EV_CONDITIONAL, CORE_COUGAR_COVE, CORE_COUGAR_COVE, BR_INST_RETIRED(0x07), 0 },
	{ EV_CONDITIONAL, CORE_SILVERMONT, CORE_SKYMONT, BR_INST_RETIRED(0x7e), 0 },
	{ EV_CONDITIONAL, CORE_DARKMONT, CORE_DARKMONT, BR_INST_RETIRED(0x07), 0 },

	{ EV_TAKEN, CORE_SANDY_BRIDGE, CORE_LION_COVE, BR_INST_RETIRED(0x20), 0 },
	{ EV_TAKEN, CORE_COUGAR_COVE, CORE_COUGAR_COVE, BR_INST_RETIRED(0xfb), 0 },
	{ EV_TAKEN, CORE_SILVERMONT, CORE_GOLDMONT_PLUS, BR_INST_RETIRED(0x80), 0 },
	{ EV_TAKEN, CORE_GRACEMONT, CORE_SKYMONT, BR_INST_RETIRED(0xc0), 0 },
	{ EV_TAKEN, CORE_DARKMONT, CORE_DARKMONT, BR_INST_RETIRED(0xfb), 0 },

	{ EV_RETURNS, CORE_SANDY_BRIDGE, CORE_COUGAR_COVE, BR_INST_RETIRED(0x08), 0 },
	{ EV_RETURNS, CORE_SILVERMONT, CORE_SKYMONT, BR_INST_RETIRED(0xf7), 0 },
	{ EV_RETURNS, CORE_DARKMONT, CORE_DARKMONT, BR_INST_RETIRED(0x08), 0 },

	{ EV_FAR, CORE_SANDY_BRIDGE, CORE_LION_COVE, BR_INST_RETIRED(0x40), 0 },
	{ EV_FAR, CORE_COUGAR_COVE, CORE_COUGAR_COVE, BR_INST_RETIRED(0x00) | UMASK2_1, 0 },
	{ EV_FAR, CORE_SILVERMONT, CORE_SKYMONT, BR_INST_RETIRED(0xbf), 0 },

	{ EV_LOADS, CORE_NEHALEM, CORE_WESTMERE, INTEL_EVENT(0x0b, 0x01), 0 },
	{ EV_LOADS, CORE_SANDY_BRIDGE, CORE_COUGAR_COVE, INTEL_EVENT(0xd0, 0x81), COUNTERS_0_TO_3 },
	{ EV_LOADS, CORE_SILVERMONT, CORE_SILVERMONT, INTEL_EVENT(0x04, 0x40), 0 },
	{ EV_LOADS, CORE_GOLDMONT, CORE_DARKMONT, INTEL_EVENT(0xd0, 0x81), 0 },

	{ EV_STORES, CORE_NEHALEM, CORE_WESTMERE, INTEL_EVENT(0x0b, 0x02), 0 },
	{ EV_STORES, CORE_SANDY_BRIDGE, CORE_COUGAR_COVE, INTEL_EVENT(0xd0, 0x82), COUNTERS_0_TO_3 },
	{ EV_STORES, CORE_SILVERMONT, CORE_SILVERMONT, INTEL_EVENT(0x04, 0x80), 0 },
	{ EV_STORES, CORE_GOLDMONT, CORE_DARKMONT, INTEL_EVENT(0xd0, 0x82), 0 },

	/* These events count completed page walks, which are misses in every TLB level. */
	{ EV_DTLB_MISSES, CORE_NEHALEM, CORE_SANDY_BRIDGE, INTEL_EVENT(0x08, 0x02), 0 },
	{ EV_DTLB_MISSES, CORE_IVY_BRIDGE, CORE_IVY_BRIDGE, INTEL_EVENT(0x08, 0x82), 0 },
	{ EV_DTLB_MISSES, CORE_HASWELL, CORE_SKYLAKE, INTEL_EVENT(0x08, 0x0e), 0 },
	{ EV_DTLB_MISSES, CORE_ICE_LAKE, CORE_ICE_LAKE, INTEL_EVENT(0x08, 0x0e), COUNTERS_0_TO_3 },
	{ EV_DTLB_MISSES, CORE_GOLDEN_COVE, CORE_REDWOOD_COVE, INTEL_EVENT(0x12, 0x0e), COUNTERS_0_TO_3 },
	{ EV_DTLB_MISSES, CORE_LION_COVE, CORE_LION_COVE, INTEL_EVENT(0x12, 0x0e), 0 },
	{ EV_DTLB_MISSES, CORE_TREMONT, CORE_SKYMONT, INTEL_EVENT(0x08, 0x0e), 0 },

	{ EV_ITLB_MISSES, CORE_NEHALEM, CORE_IVY_BRIDGE, INTEL_EVENT(0x85, 0x02), 0 },
	{ EV_ITLB_MISSES, CORE_HASWELL, CORE_SKYLAKE, INTEL_EVENT(0x85, 0x0e), 0 },
	{ EV_ITLB_MISSES, CORE_ICE_LAKE, CORE_ICE_LAKE, INTEL_EVENT(0x85, 0x0e), COUNTERS_0_TO_3 },
	{ EV_ITLB_MISSES, CORE_GOLDEN_COVE, CORE_REDWOOD_COVE, INTEL_EVENT(0x11, 0x0e), COUNTERS_0_TO_3 },
	{ EV_ITLB_MISSES, CORE_LION_COVE, CORE_LION_COVE, INTEL_EVENT(0x11, 0x0e), 0 },
	{ EV_ITLB_MISSES, CORE_TREMONT, CORE_SKYMONT, INTEL_EVENT(0x85, 0x0e), 0 },
};

/*
 * These are the PEBS events of the cores on which only some events support PEBS. A select of 0 means the
 * non-precise encoding.
 */
static const struct encoding listed_precise[] = {
	{ EV_INSTRUCTIONS, CORE_NEHALEM, CORE_WESTMERE, INTEL_EVENT(0xc0, 0x01), 0 },
	{ EV_INSTRUCTIONS, CORE_SANDY_BRIDGE, CORE_SKYLAKE, INTEL_EVENT(0xc0, 0x01), BIT(1) },
	{ EV_BRANCHES, CORE_NEHALEM, CORE_SKYLAKE, BR_INST_RETIRED(0x04), 0 },
	{ EV_MISPREDICTS, CORE_WESTMERE, CORE_SKYLAKE, INTEL_EVENT(0xc5, 0x04), 0 },
	{ EV_CONDITIONAL, CORE_NEHALEM, CORE_SKYLAKE, 0, 0 },
	{ EV_TAKEN, CORE_SANDY_BRIDGE, CORE_SKYLAKE, 0, 0 },
	{ EV_RETURNS, CORE_SANDY_BRIDGE, CORE_SKYLAKE, 0, 0 },
	{ EV_LOADS, CORE_NEHALEM, CORE_SKYLAKE, 0, 0 },
	{ EV_STORES, CORE_NEHALEM, CORE_SKYLAKE, 0, 0 },

	{ EV_BRANCHES, CORE_SILVERMONT, CORE_SILVERMONT, 0, 0 },
	{ EV_MISPREDICTS, CORE_SILVERMONT, CORE_SILVERMONT, 0, 0 },
	{ EV_CONDITIONAL, CORE_SILVERMONT, CORE_SILVERMONT, 0, 0 },
	{ EV_TAKEN, CORE_SILVERMONT, CORE_SILVERMONT, 0, 0 },
	{ EV_RETURNS, CORE_SILVERMONT, CORE_SILVERMONT, 0, 0 },
};

#define ZHAOXIN_WUDAOKOU 0x1b
#define ZHAOXIN_LUJIAZUI 0x3b

static void add_general_event(struct pmu *pmu, enum event_id event, u64 select, u64 allowed_counters)
{
	if (select & ~pmu->intel.select_bits)
		return;
	pmu->event[event].select = select;
	pmu->event[event].counters |= erratum_filter_counters(
		pmu, select | EVTSEL_ALL_RINGS, pmu->present & (allowed_counters ?: GENERAL_COUNTERS));
}

/* Zhaoxin's CPUID advertises the architectural events, but the vendor's Linux driver uses these codes. */
static void find_zhaoxin_events(struct pmu *pmu)
{
	add_general_event(pmu, EV_INSTRUCTIONS, INTEL_EVENT(0xc0, 0x00), 0);
	add_general_event(pmu, EV_CYCLES, INTEL_EVENT(0x82, 0x00), 0);
	add_general_event(pmu, EV_REF_CYCLES, INTEL_EVENT(0x83, 0x00), 0);
	if (pmu->cpu_info.model == ZHAOXIN_WUDAOKOU) {
		add_general_event(pmu, EV_BRANCHES, INTEL_EVENT(0x00, 0x07), 0);
		add_general_event(pmu, EV_MISPREDICTS, INTEL_EVENT(0x09, 0x07), 0);
	} else if (pmu->cpu_info.model == ZHAOXIN_LUJIAZUI) {
		add_general_event(pmu, EV_BRANCHES, INTEL_EVENT(0x28, 0x00), 0);
		add_general_event(pmu, EV_MISPREDICTS, INTEL_EVENT(0x29, 0x00), 0);
	}
}

void intel_find_events(struct pmu *pmu)
{
	for (unsigned j = 0; j < ARRAY_SIZE(fixed_events); j++)
		pmu->event[fixed_events[j]].counters = pmu->present & BIT(FIXED(j));

	if (!intel_is_genuine(&pmu->cpu_info)) {
		find_zhaoxin_events(pmu);
		return;
	}

	for (unsigned i = 0; i < ARRAY_SIZE(architectural); i++)
		if (pmu->intel.arch_events & BIT(i))
			add_general_event(pmu, architectural[i].event, architectural[i].select, 0);

	for (const struct encoding *entry = model_specific;
	     entry < model_specific + ARRAY_SIZE(model_specific); entry++)
		if (core_is_between(&pmu->cpu_info, entry->first, entry->last))
			add_general_event(pmu, entry->event, entry->select, entry->allowed_counters);
}

static void find_listed_precise_events(struct pmu *pmu)
{
	for (const struct encoding *entry = listed_precise;
	     entry < listed_precise + ARRAY_SIZE(listed_precise); entry++) {
		const struct event *default_encoding = &pmu->event[entry->event];

		if (core_is_between(&pmu->cpu_info, entry->first, entry->last))
			pmu->intel.precise[entry->event] = (struct event){
				.select = entry->select ? entry->select : default_encoding->select,
				.counters = default_encoding->counters &
					    (entry->allowed_counters ? entry->allowed_counters
								     : GENERAL_COUNTERS),
			};
	}
}

void intel_find_precise_events(struct pmu *pmu)
{
	struct event *precise = pmu->intel.precise;

	if (core_is_between(&pmu->cpu_info, CORE_NEHALEM, CORE_SKYLAKE) ||
	    pmu->cpu_info.core == CORE_SILVERMONT)
		find_listed_precise_events(pmu);
	else
		memcpy(precise, pmu->event, sizeof(pmu->event));

	/* On these cores counter 0 uses precise distribution, which does not support this event. */
	if (core_is_between(&pmu->cpu_info, CORE_GOLDEN_COVE, CORE_REDWOOD_COVE))
		precise[EV_INSTRUCTIONS].counters &= ~BIT(0);

	for (unsigned event = 0; event < EV_COUNT; event++)
		precise[event].counters &= pmu->intel.pebs_counters;
}
