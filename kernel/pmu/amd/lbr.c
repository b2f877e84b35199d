/* This is the driver for LBRv2, which Zen 4 introduced. */
#include "pmu/lbr.h"

#include "cpu/msr.h"
#include "pmu/amd/branch_regs.h"

static struct lbr_features get_features(const struct pmu *pmu)
{
	return (struct lbr_features){
		.depth = pmu->amd.lbr_depth,
		.has_ring_filter = true,
		.has_kind_filter = true,
		.has_mispredict = true,
		.has_freeze = pmu->amd.lbr_freeze && pmu->global_status,
	};
}

static void configure_lbr(struct lbr *lbr)
{
	lbr->enable_msr = MSR_AMD_DBG_EXTN_CFG;
	lbr->disable_value = rdmsr(MSR_AMD_DBG_EXTN_CFG) & ~DBG_EXTN_CFG_LBRV2EN;
	lbr->enable_value = lbr->disable_value | DBG_EXTN_CFG_LBRV2EN;
	lbr->frozen_status = AMD_GLOBAL_STATUS_LBRS_FROZEN;
	lbr_stop(lbr);
	wrmsr(MSR_AMD_LBR_SELECT, lbr_encode_select(lbr));
}

static void clear_entries(const struct lbr *lbr)
{
	for (unsigned n = 0; n < lbr->features.depth; n++) {
		wrmsr(MSR_AMD_SAMP_BR_FROM(n), 0);
		wrmsr(MSR_AMD_SAMP_BR_TO(n), 0);
	}
}

/*
 * Decodes an entry's state from its TO register. As in Linux, the workaround for erratum 1452 applies on
 * every CPU model.
 */
static enum lbr_state decode_state(u64 to)
{
	if (!(to & (AMD_LBR_TO_VALID | AMD_LBR_TO_SPEC)))
		return LBR_EMPTY;
	if (to & AMD_LBR_TO_RESERVED)
		return LBR_NOT_A_BRANCH;
	return to & AMD_LBR_TO_VALID ? LBR_RETIRED : LBR_WRONG_PATH;
}

static struct lbr_record read_entry(const struct lbr *lbr, unsigned age)
{
	u64 from = rdmsr(MSR_AMD_SAMP_BR_FROM(age)), to = rdmsr(MSR_AMD_SAMP_BR_TO(age));

	(void)lbr;
	return (struct lbr_record){
		.state = decode_state(to),
		.from = sign_extend(from, AMD_LBR_ADDRESS_WIDTH),
		.to = sign_extend(to, AMD_LBR_ADDRESS_WIDTH),
		.mispredicted = from & AMD_LBR_FROM_MISPREDICT,
		.raw_from = from,
		.raw_to = to,
	};
}

static void clear_msr_bits(u32 msr, u64 bits)
{
	u64 value;

	if (rdmsr_safe(msr, &value) && value & bits)
		wrmsr_safe(msr, value & ~bits);
}

void amd_lbr_reset(const struct pmu *pmu)
{
	if (pmu->lbr || pmu->amd.lbr_freeze)
		clear_msr_bits(MSR_DEBUGCTL, DEBUGCTL_FREEZE_LBRS_ON_PMI | DEBUGCTL_FREEZE_PERFMON_ON_PMI);
	if (!pmu->lbr)
		return;
	clear_msr_bits(MSR_AMD_DBG_EXTN_CFG, DBG_EXTN_CFG_LBRV2EN);
	clear_msr_bits(MSR_AMD_LBR_SELECT, LBR_SELECT_MASK);
}

const struct lbr_driver amd_lbr_driver = {
	.get_features = get_features,
	.configure = configure_lbr,
	.clear = clear_entries,
	.read = read_entry,
};
