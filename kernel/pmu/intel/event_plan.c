/* This file plans events for Intel's counters and PEBS. */
#include "pmu/event_plan.h"

#include "pmu/intel/pebs.h"
#include "pmu/intel/regs.h"

#define CONFIG_BITS                                                                                 \
	(EVTSEL_EVENT | EVTSEL_UMASK | EVTSEL_EDGE | EVTSEL_ANYTHREAD | EVTSEL_INV | EVTSEL_CMASK | \
	 EVTSEL_EQ | EVTSEL_UMASK2)

/* Fewer than 16 events retire in any cycle, so these bits make a precise event count every cycle. */
#define EVERY_CYCLE	   (EVTSEL_INV | FIELD_PREP(EVTSEL_CMASK, 16))
#define EVENT_INST_RETIRED INTEL_EVENT(0xc0, 0x00)
#define EVENT_UOPS_RETIRED INTEL_EVENT(0xc2, 0x01)

#define BDM130_MIN_PERIOD 1000

#define ANY_UMASK 0

/* These event codes are limited to specific counters. The constraints follow Linux's driver. */
static const struct counter_constraint {
	enum core first, last;
	u8 first_event, last_event, umask;
	u64 counters;
} counter_constraints[] = {
	{ CORE_NEHALEM, CORE_NEHALEM, 0x40, 0x4e, ANY_UMASK, BITS(1, 0) },	    /* L1D events */
	{ CORE_NEHALEM, CORE_WESTMERE, 0x51, 0x51, ANY_UMASK, BITS(1, 0) },	    /* L1D */
	{ CORE_NEHALEM, CORE_WESTMERE, 0x63, 0x63, ANY_UMASK, BITS(1, 0) },	    /* CACHE_LOCK_CYCLES */
	{ CORE_WESTMERE, CORE_WESTMERE, 0x60, 0x60, ANY_UMASK, BIT(0) },	    /* OFFCORE_REQUESTS_* */
	{ CORE_WESTMERE, CORE_WESTMERE, 0xb3, 0xb3, ANY_UMASK, BIT(0) },	    /* SNOOPQ_REQUESTS_* */
	{ CORE_SANDY_BRIDGE, CORE_BROADWELL, 0x48, 0x48, ANY_UMASK, BIT(2) },	    /* L1D_PEND_MISS */
	{ CORE_SANDY_BRIDGE, CORE_BROADWELL, 0xa3, 0xa3, ANY_UMASK, BIT(2) },	    /* CYCLE_ACTIVITY */
	{ CORE_SANDY_BRIDGE, CORE_SKYLAKE, 0xc0, 0xc0, 0x01, BIT(1) },		    /* PREC_DIST */
	{ CORE_GOLDEN_COVE, CORE_LION_COVE, 0xa4, 0xa4, 0x04, BIT(0) },		    /* BAD_SPEC_SLOTS */
	{ CORE_GOLDEN_COVE, CORE_LION_COVE, 0xa4, 0xa4, 0x08, BIT(0) },		    /* BR_MISPREDICT_SLOTS */
	{ CORE_GOLDEN_COVE, CORE_LION_COVE, 0xcd, 0xcd, 0x02, BIT(0) },		    /* STORE_SAMPLE */
	{ CORE_GOLDEN_COVE, CORE_REDWOOD_COVE, 0xce, 0xce, ANY_UMASK, BIT(0) },	    /* AMX_OPS_RETIRED */
	{ CORE_LION_COVE, CORE_LION_COVE, 0x48, 0x48, 0x01, BIT(2) },		    /* L1D_PENDING */
	{ CORE_LION_COVE, CORE_LION_COVE, 0x75, 0x75, 0x01, BIT(2) },		    /* INST_DECODED */
	{ CORE_LION_COVE, CORE_LION_COVE, 0xa3, 0xa3, ANY_UMASK, BIT(2) },	    /* CYCLE_ACTIVITY */
	{ CORE_LION_COVE, CORE_LION_COVE, 0xa4, 0xa4, 0x10, BIT(3) },		    /* MEMORY_BOUND_SLOTS */
	{ CORE_LION_COVE, CORE_LION_COVE, 0xb1, 0xb1, 0x01, BIT(3) },		    /* UOPS_EXECUTED */
	{ CORE_LION_COVE, CORE_LION_COVE, 0x20, 0x2b, ANY_UMASK, COUNTERS_0_TO_3 }, /* offcore events */
	{ CORE_LION_COVE, CORE_LION_COVE, 0xd0, 0xe0, ANY_UMASK, COUNTERS_0_TO_3 }, /* loads and stores */
};

static bool is_constraint_applicable(const struct counter_constraint *rule, u64 config,
				     const struct cpu_info *cpu_info)
{
	unsigned event = FIELD_GET(EVTSEL_EVENT, config);

	return core_is_between(cpu_info, rule->first, rule->last) && event >= rule->first_event &&
	       event <= rule->last_event &&
	       (rule->umask == ANY_UMASK || rule->umask == FIELD_GET(EVTSEL_UMASK, config));
}

/*
 * Returns the counters that can count the raw code of `spec`. Without counters=, an unlisted code is limited
 * to counters 0 to 3 on the cores where many events have that constraint.
 */
static u64 get_raw_code_counters(const struct event_spec *spec, const struct pmu *pmu)
{
	u64 config = spec->config;
	unsigned umask = FIELD_GET(EVTSEL_UMASK, config);

	/* perf's lists write fixed counter n as event 0 with unit mask n + 1. */
	if (!(config & EVTSEL_EVENT) && intel_is_genuine(&pmu->cpu_info))
		return (config & ~EVTSEL_ANYTHREAD) == INTEL_EVENT(0, umask) && umask &&
				       umask <= FIXED_COUNTER_COUNT
			       ? BIT(FIXED(umask - 1))
			       : 0;
	/*
	 * If the table and counters= are disjoint, as for Skylake's INST_RETIRED.TOTAL_CYCLES_PS, counters=
	 * takes precedence.
	 */
	for (size_t i = 0; i < ARRAY_SIZE(counter_constraints); i++)
		if (is_constraint_applicable(&counter_constraints[i], config, &pmu->cpu_info) &&
		    counter_constraints[i].counters & (spec->counters ?: UINT64_MAX))
			return counter_constraints[i].counters;
	return !spec->counters && core_is_between(&pmu->cpu_info, CORE_NEHALEM, CORE_REDWOOD_COVE)
		       ? COUNTERS_0_TO_3
		       : GENERAL_COUNTERS;
}

static u64 get_spec_counters(const struct event_spec *spec, const struct pmu *pmu)
{
	enum event_id event = event_spec_get_id(spec, pmu);

	if (event == EV_RAW)
		return get_raw_code_counters(spec, pmu) & pmu->present;

	u64 counters = pmu->event[event].counters;

	if (spec->config)
		return counters & GENERAL_COUNTERS;
	/* On a general counter, reference cycles may come from a slower clock. */
	return event == EV_REF_CYCLES && counters & FIXED_COUNTERS ? counters & FIXED_COUNTERS : counters;
}

/* A hypervisor chooses the host's counter itself, so a guest cannot apply this workaround. */
static void avoid_fixed_instruction_counter(const struct pmu *pmu, struct event_plan *plan)
{
	u64 *counters = &plan->constraint.counters;

	if (pmu->cpu_info.hypervisor || !(*counters & BIT(FIXED(FIXED_INSTRUCTIONS))) ||
	    !erratum_applies(INTEL_HSD143, &pmu->cpu_info))
		return;
	if (*counters & GENERAL_COUNTERS & pmu->usable) {
		*counters &= GENERAL_COUNTERS;
		plan->workaround = &errata[INTEL_HSD143];
	} else {
		plan->erratum = &errata[INTEL_HSD143];
	}
}

static struct event get_precise_encoding(const struct event_spec *spec, const struct pmu *pmu)
{
	enum event_id event = event_spec_get_id(spec, pmu);

	if (event == EV_RAW)
		return (struct event){ spec->config, get_raw_code_counters(spec, pmu) };
	if (event == EV_CYCLES && core_is_between(&pmu->cpu_info, CORE_SANDY_BRIDGE, CORE_BROADWELL))
		return (struct event){ EVENT_UOPS_RETIRED | EVERY_CYCLE, COUNTERS_0_TO_3 };
	if (event == EV_CYCLES && !pmu->intel.precise[event].counters)
		return (struct event){ EVENT_INST_RETIRED | EVERY_CYCLE, COUNTERS_0_TO_3 };
	return pmu->intel.precise[event];
}

/* A period that the user chose stays, and the plan names the erratum instead. */
static void avoid_short_inverted_period(const struct event_spec *spec, const struct pmu *pmu,
					struct event_plan *plan)
{
	if (!(plan->constraint.select & EVTSEL_INV) || !erratum_applies(INTEL_BDM130, &pmu->cpu_info))
		return;
	if (!spec->period) {
		plan->min_period = pebs_round_period(BDM130_MIN_PERIOD);
		plan->workaround = &errata[INTEL_BDM130];
	} else if (spec->period < BDM130_MIN_PERIOD) {
		plan->erratum = &errata[INTEL_BDM130];
	}
}

static bool plan_precise_event(const struct event_spec *spec, const struct pmu *pmu, struct event_plan *plan,
			       struct text *error)
{
	if (!pmu->pebs)
		return event_spec_set_error(error, "it %s; drop p to sample with skid", require_pebs(pmu));
	if (spec->event != EV_RAW && spec->config)
		return event_spec_set_error(error,
					    "PEBS takes no cmask, edge, inv or any; drop them, or drop p");
	if (spec->precise > 1 && pmu->intel.pebs_format == PEBS_FORMAT_STATUS)
		return event_spec_set_error(error,
					    "this CPU's PEBS gives the address after the event; use p");

	struct event encoding = get_precise_encoding(spec, pmu);

	plan->sample_type = SAMPLE_PEBS;
	plan->constraint.select = encoding.select | spec->rings;
	plan->constraint.counters = encoding.counters & pmu->intel.pebs_counters;
	plan->period_step = PEBS_SAFE_PERIOD_STEP;
	plan->min_period = pebs_round_period(1);
	plan->max_period &= -plan->period_step;
	avoid_short_inverted_period(spec, pmu, plan);
	return plan->constraint.counters ||
	       event_spec_set_error(error, "this core's PEBS cannot sample it; drop p, or use branches:p");
}

bool intel_plan_event(const struct event_spec *spec, const struct pmu *pmu, struct event_plan *plan,
		      struct text *error)
{
	u64 unsupported_bits = spec->config & ~(CONFIG_BITS & pmu->intel.select_bits);

	if (spec->unit != UNIT_CORE)
		return event_spec_set_error(error, "IBS and BRS are AMD's; here, %s:p goes to PEBS",
					    spec->unit == UNIT_BRS ? "branches" : "cycles");
	if (unsupported_bits)
		return event_spec_set_error(
			error,
			"this core's counters take an 8-bit event, umask, cmask, edge and inv; clear bits 0x%lx",
			unsupported_bits);
	if (spec->precise)
		return plan_precise_event(spec, pmu, plan, error);
	plan->constraint.counters = get_spec_counters(spec, pmu);
	if (plan->constraint.counters & spec->counters)
		plan->constraint.counters &= spec->counters;
	avoid_fixed_instruction_counter(pmu, plan);
	return true;
}
