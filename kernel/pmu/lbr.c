#include "pmu/lbr.h"

#include "pmu/errata.h"

_Static_assert(LBR_SELECT_JCC << LBR_FAR == LBR_SELECT_FAR_BRANCH, "enum lbr_kind follows LBR_SELECT");

struct lbr_features lbr_get_features(const struct pmu *pmu)
{
	return pmu->lbr ? pmu->lbr_driver->get_features(pmu) : (struct lbr_features){ 0 };
}

const char *lbr_get_kind_name(enum lbr_kind kind)
{
	static const char *const names[LBR_KINDS] = {
		[LBR_CONDITIONAL] = "conditional",
		[LBR_RELATIVE_CALL] = "relative-call",
		[LBR_INDIRECT_CALL] = "indirect-call",
		[LBR_RETURN] = "return",
		[LBR_INDIRECT_JUMP] = "indirect-jump",
		[LBR_RELATIVE_JUMP] = "relative-jump",
		[LBR_FAR] = "far",
	};

	return names[kind];
}

u64 lbr_encode_select(const struct lbr *lbr)
{
	return (lbr->rings & EVTSEL_OS ? 0 : LBR_SELECT_KERNEL) |
	       (lbr->rings & EVTSEL_USR ? 0 : LBR_SELECT_USER) |
	       (LBR_ALL_KINDS & ~lbr->kinds) * LBR_SELECT_JCC;
}

void lbr_arm(struct lbr *lbr, const struct pmu *pmu)
{
	u64 debugctl = rdmsr(MSR_DEBUGCTL) & ~DEBUGCTL_FREEZE_LBRS_ON_PMI;

	lbr->pmu = pmu;
	lbr->driver = pmu->lbr_driver;
	lbr->features = lbr->driver->get_features(pmu);
	lbr->drops_duplicate_top = lbr->freeze && erratum_applies(INTEL_SKL186, &pmu->cpu_info);
	wrmsr(MSR_DEBUGCTL, debugctl | (lbr->freeze ? DEBUGCTL_FREEZE_LBRS_ON_PMI : 0));
	lbr->driver->configure(lbr);
	lbr->driver->clear(lbr);
}

void lbr_read(const struct lbr *lbr, struct lbr_stack *stack)
{
	*stack = (struct lbr_stack){ 0 };
	for (unsigned age = 0; age < lbr->features.depth; age++) {
		struct lbr_record record = lbr->driver->read(lbr, age);

		if (!age && lbr->drops_duplicate_top && record.state == LBR_RETIRED) {
			struct lbr_record next = lbr->driver->read(lbr, 1);

			if (lbr_is_same_branch(&record, &next))
				record.state = LBR_DUPLICATE;
		}
		stack->entries[record.state]++;
		stack->oldest_state = record.state;
		if (record.state == LBR_RETIRED)
			stack->records[stack->count++] = record;
	}
}

bool lbr_is_frozen(const struct lbr *lbr)
{
	if (lbr->frozen_status)
		return rdmsr(lbr->pmu->global_status) & lbr->frozen_status;
	return rdmsr(lbr->enable_msr) == lbr->disable_value;
}

void lbr_unfreeze(const struct lbr *lbr)
{
	if (lbr->frozen_status)
		wrmsr(lbr->pmu->status_clear, lbr->frozen_status);
	else
		lbr_start(lbr);
}
