/* This file finds the coverage gaps of an Intel CPU that intel_discover() does not report itself. */
#include "pmu/pmu.h"

#define MODEL_SPECIFIC_EVENTS                                                                  \
	(BIT(EV_TAKEN) | BIT(EV_CONDITIONAL) | BIT(EV_RETURNS) | BIT(EV_FAR) | BIT(EV_LOADS) | \
	 BIT(EV_STORES) | BIT(EV_DTLB_MISSES) | BIT(EV_ITLB_MISSES))

void intel_find_gaps(struct pmu *pmu)
{
	if (pmu->lbr)
		coverage_require_counter(pmu, "lbr", pmu->present);
	if (pmu->pebs)
		coverage_require_counter(pmu, "pebs", pmu->intel.precise[EV_BRANCHES].counters);
	coverage_check_model_tables(pmu, MODEL_SPECIFIC_EVENTS);
}
