/* This is the driver for AMD's core counters. */
#include "cpu/msr.h"
#include "pmu/amd/brs.h"
#include "pmu/amd/ibs.h"
#include "pmu/errata.h"
#include "pmu/lbr.h"
#include "pmu/pmu.h"

static u32 read_microcode(void)
{
	u64 revision;

	rdmsr_safe(MSR_PATCH_LEVEL, &revision);
	return revision;
}

static void probe_pmu(struct pmu *pmu)
{
	amd_decode_cpuid(pmu, cpuid);
	pmu->lbr_driver = &amd_lbr_driver;
	ibs_probe(pmu);

	/* This erratum has its own test, and warnings about it would hide those about other status bits. */
	if (erratum_applies(AMD_RESERVED_STATUS, &pmu->cpu_info))
		pmu->ignored_status = ~pmu->present;

	for_each_counter(counter, pmu->present) {
		u64 control;

		if (rdmsr_safe(pmu->counter[counter].control, &control) && control & EVTSEL_EN)
			pmu->firmware_counters |= BIT(counter);
	}
}

static void write_control(struct pmu *pmu, unsigned counter, u64 select)
{
	wrmsr(pmu->counter[counter].control, select);
}

static void reset_pmu(struct pmu *pmu)
{
	ibs_reset(pmu);
	brs_reset(pmu);
	amd_lbr_reset(pmu);
}

static void describe_pmu(const struct pmu *pmu, struct text *text)
{
	if (pmu->ibs)
		text_add(text, " ibs_caps=0x%x", pmu->amd.ibs_caps);
	if (pmu->lbr)
		text_add(text, " lbr_depth=%u lbr_freeze=%d", pmu->amd.lbr_depth, pmu->amd.lbr_freeze);
}

const struct pmu_driver amd_driver = {
	.read_microcode = read_microcode,
	.probe = probe_pmu,
	.find_gaps = amd_find_gaps,
	.plan_event = amd_plan_event,
	.write_control = write_control,
	.reset = reset_pmu,
	.describe = describe_pmu,
};
