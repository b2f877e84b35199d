/* This file finds the coverage gaps of an AMD CPU. */
#include "pmu/amd/brs.h"
#include "pmu/pmu.h"

#define MODEL_SPECIFIC_EVENTS                                                                             \
	(BIT(EV_CONDITIONAL) | BIT(EV_RETURNS) | BIT(EV_FAR) | BIT(EV_FLOPS) | BIT(EV_CACHE_REFERENCES) | \
	 BIT(EV_CACHE_MISSES) | BIT(EV_DTLB_MISSES) | BIT(EV_ITLB_MISSES))

static void find_ibs_gap(struct pmu *pmu)
{
	if (pmu->amd.ibs_lvt_is_busy)
		coverage_add_blocking_gap(pmu, "ibs", GAP_FIRMWARE,
					  "firmware uses the APIC's LVT entry for IBS (value 0x%x)",
					  pmu->amd.ibs_lvt_at_entry);
	else if (pmu->amd.ibs_lvt_error)
		coverage_add_gap(pmu, "ibs_interrupt", "ibs", GAP_FIRMWARE,
				 "IBS_CTL names no valid LVT entry, so samples are polled");
	else if (!pmu->ibs && pmu->amd.ibs_caps && !pmu->cpu_info.hypervisor)
		coverage_add_gap(
			pmu, "ibs", "ibs", GAP_FIRMWARE,
			"CPUID lists IBS capabilities but not IBS; enable it in the firmware's setup");
}

static void find_brs_gap(struct pmu *pmu)
{
	if (pmu->cpu_info.family == BRS_FAMILY)
		coverage_require_counter(pmu, "brs", BIT(BRS_COUNTER));
	else
		coverage_add_blocking_gap(pmu, "brs", GAP_PMUTEST,
					  "the buffer depth of family 0x%x is unknown", pmu->cpu_info.family);
}

static void find_lbr_gap(struct pmu *pmu)
{
	if (pmu->amd.lbr_depth)
		coverage_require_counter(pmu, "lbr", pmu->present);
	else if (!pmu->cpu_info.hypervisor)
		coverage_add_blocking_gap(pmu, "lbr", GAP_CPU, "CPUID leaf 0x80000022 gives a depth of 0");
}

void amd_find_gaps(struct pmu *pmu)
{
	find_ibs_gap(pmu);
	if (pmu->brs)
		find_brs_gap(pmu);
	if (pmu->lbr)
		find_lbr_gap(pmu);
	coverage_check_model_tables(pmu, MODEL_SPECIFIC_EVENTS);
}
