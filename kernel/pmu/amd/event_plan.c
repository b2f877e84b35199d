/*
 * Event planning for AMD follows the rules of Linux, and adds PREC_RET and the workaround for erratum 1292.
 */
#include "pmu/event_plan.h"

#include "pmu/amd/brs.h"
#include "pmu/amd/ibs.h"

#define EVENT_BITS  (EVTSEL_EVENT | AMD_EVTSEL_EVENT_HIGH)
#define CONFIG_BITS (EVENT_BITS | EVTSEL_UMASK | EVTSEL_EDGE | EVTSEL_INV | EVTSEL_CMASK)

#define EVENT_FLOPS  AMD_EVENT(0x003, 0)
#define EVENT_CYCLES AMD_EVENT(0x076, 0)
#define EVENT_OPS    AMD_EVENT(0x0c1, 0)

/*
 * Plans control bit 43 on counter 2 for a retire event. Erratum 1292 requires bit 20 (INT) to be clear, so
 * the bit is not used for sampling. A hypervisor drops it, and a merged pair has no documented use for it.
 */
static void plan_precise_retire(const struct event_spec *spec, const struct pmu *pmu, struct event_plan *plan)
{
	struct event_constraint precise = plan->constraint;

	if (pmu->cpu_info.hypervisor || plan->sample_type != SAMPLE_NONE || precise.paired ||
	    !erratum_lists_event(&errata[AMD_1292], pmu, precise.select) ||
	    !(pmu->usable & (spec->counters ?: UINT64_MAX) & BIT(AMD_EXACT_RETIRE_COUNTER)))
		return;
	precise.counters = BIT(AMD_EXACT_RETIRE_COUNTER);
	precise.select |= AMD_EVTSEL_EXACT_RETIRE;
	if (erratum_is_listed(AMD_1292, &pmu->cpu_info)) {
		plan->constraint = precise;
		plan->workaround = &errata[AMD_1292];
	} else if (pmu->cpu_info.has_precise_retire) {
		plan->optional_constraint = precise;
		plan->optional_workaround = &errata[AMD_PREC_RET];
	}
}

static bool plan_ibs_event(const struct event_spec *spec, enum ibs_engine engine, bool counts_ops,
			   const struct pmu *pmu, struct event_plan *plan, struct text *error)
{
	bool is_op = engine == IBS_OP;

	if (ibs_check_usable(pmu, engine))
		return event_spec_set_error(error, "it %s; plain cycles with period= samples with skid",
					    ibs_check_usable(pmu, engine));
	if (spec->rings != EVTSEL_ALL_RINGS)
		return event_spec_set_error(
			error,
			"IBS samples a whole CPU, and cannot exclude the kernel or user code; drop u and k");
	if (counts_ops && !ibs_has_caps(pmu, IBS_CAP_OP_CNT))
		return event_spec_set_error(error, "this CPU's IBS counts cycles alone; use ibs_op//");
	if (spec->l3missonly && !ibs_has_caps(pmu, IBS_CAP_ZEN4))
		return event_spec_set_error(error,
					    "this CPU's IBS has no filter for L3 misses; drop l3missonly");

	*plan = (struct event_plan){
		.sample_type = is_op ? SAMPLE_IBS_OP : SAMPLE_IBS_FETCH,
		.constraint.select =
			(counts_ops ? IBS_OP_CNT_CTL : 0) | (spec->rand_en ? IBS_FETCH_RAND_EN : 0),
		.min_period = ibs_get_min_period(engine),
		.max_period = ibs_get_max_period(pmu, engine),
		.period_step = IBS_PERIOD_STEP,
	};
	if (spec->l3missonly)
		plan->constraint.select |= is_op ? IBS_OP_L3_MISS_ONLY : IBS_FETCH_L3_MISS_ONLY;
	if (spec->period % IBS_PERIOD_STEP)
		return event_spec_set_error(error, "the period of IBS is a multiple of %u; use %lu",
					    IBS_PERIOD_STEP, event_plan_round_period(plan, spec->period));
	return true;
}

static bool plan_precise_event(const struct event_spec *spec, const struct pmu *pmu, struct event_plan *plan,
			       struct text *error)
{
	u64 config = plan->constraint.select & ~EVTSEL_ALL_RINGS;

	if (config != EVENT_CYCLES && config != EVENT_OPS)
		return event_spec_set_error(
			error, "AMD's core counters are not precise; drop p, or use cycles:p, r0c1:p "
			       "or ibs_op//, which go to IBS");
	if (spec->precise == MAX_PRECISE_LEVEL)
		return event_spec_set_error(
			error, "only p and pp go to IBS, and the core counters' own maximum is 0; use pp");
	return plan_ibs_event(spec, IBS_OP, config == EVENT_OPS, pmu, plan, error);
}

static bool plan_brs_event(const struct event_spec *spec, const struct pmu *pmu, struct event_plan *plan,
			   struct text *error)
{
	if (brs_check_usable(pmu))
		return event_spec_set_error(error,
					    "it %s; taken-branches with period= samples single branches",
					    brs_check_usable(pmu));
	if (spec->freq)
		return event_spec_set_error(error, "BRS cannot follow freq=; give a period= above %u",
					    BRS_DEPTH);
	if (spec->period && spec->period <= BRS_DEPTH)
		return event_spec_set_error(error, "the period must exceed the %u branches that BRS records",
					    BRS_DEPTH);
	if (spec->config)
		return event_spec_set_error(error,
					    "BRS counts plain taken branches; drop cmask, edge and inv");
	plan->sample_type = SAMPLE_BRS;
	plan->constraint.counters = BIT(BRS_COUNTER);
	plan->min_period = BRS_DEPTH + 1;
	return true;
}

static bool plan_counter_event(const struct event_spec *spec, const struct pmu *pmu, struct event_plan *plan,
			       struct text *error)
{
	if (spec->config & ~CONFIG_BITS)
		return event_spec_set_error(
			error,
			"AMD's counters take event, an 8-bit umask, cmask, edge and inv; clear bits 0x%lx",
			spec->config & ~CONFIG_BITS);
	if (pmu->merge_select && (plan->constraint.select & EVENT_BITS) == pmu->merge_select)
		return event_spec_set_error(
			error, "event 0xfff only merges two counters, which is done for flops by itself");
	if (pmu->merge_select && (plan->constraint.select & EVENT_BITS) == EVENT_FLOPS) {
		if (plan->sample_type != SAMPLE_NONE)
			return event_spec_set_error(error,
						    "a merged pair only counts here; drop period= and freq=");
		plan->constraint.paired = true;
		plan->constraint.counters &= EVEN_COUNTERS;
	}
	plan_precise_retire(spec, pmu, plan);
	return true;
}

bool amd_plan_event(const struct event_spec *spec, const struct pmu *pmu, struct event_plan *plan,
		    struct text *error)
{
	if (spec->unit == UNIT_IBS_OP || spec->unit == UNIT_IBS_FETCH)
		return plan_ibs_event(spec, spec->unit == UNIT_IBS_OP ? IBS_OP : IBS_FETCH, spec->cnt_ctl,
				      pmu, plan, error);
	if (spec->precise)
		return plan_precise_event(spec, pmu, plan, error);
	return (spec->unit == UNIT_BRS ? plan_brs_event : plan_counter_event)(spec, pmu, plan, error);
}
