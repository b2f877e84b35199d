/* This is the driver for the architectural LBR, which Golden Cove and Gracemont introduced. */
#include "pmu/intel/lbr_regs.h"
#include "pmu/intel/regs.h"
#include "pmu/lbr.h"

static const struct {
	u64 enable;
	enum lbr_type type;
} kinds[LBR_KINDS] = {
	[LBR_CONDITIONAL] = { LBR_CTL_COND, LBR_TYPE_COND },
	[LBR_RELATIVE_CALL] = { LBR_CTL_NEAR_REL_CALL, LBR_TYPE_NEAR_REL_CALL },
	[LBR_INDIRECT_CALL] = { LBR_CTL_NEAR_IND_CALL, LBR_TYPE_NEAR_IND_CALL },
	[LBR_RETURN] = { LBR_CTL_NEAR_RET, LBR_TYPE_NEAR_RET },
	[LBR_INDIRECT_JUMP] = { LBR_CTL_NEAR_IND_JMP, LBR_TYPE_NEAR_IND_JMP },
	[LBR_RELATIVE_JUMP] = { LBR_CTL_NEAR_REL_JMP, LBR_TYPE_NEAR_REL_JMP },
	[LBR_FAR] = { LBR_CTL_OTHER_BRANCH, LBR_TYPE_OTHER },
};

static struct lbr_features get_features(const struct pmu *pmu)
{
	struct cpuid leaf = cpuid(CPUID_ARCH_LBR, 0);

	return (struct lbr_features){
		.depth = pmu->intel.lbr_depth,
		.has_ring_filter = leaf.ebx & ARCH_LBR_EBX_CPL_FILTER,
		.has_kind_filter = leaf.ebx & ARCH_LBR_EBX_BRANCH_FILTER,
		.has_mispredict = leaf.ecx & ARCH_LBR_ECX_MISPREDICT,
		.has_branch_kind = leaf.ecx & ARCH_LBR_ECX_TYPE,
		.has_call_stack = leaf.ebx & ARCH_LBR_EBX_CALL_STACK,
		.has_freeze = pmu->version >= 4,
	};
}

/* The LBR_CTL bits of a filter that the CPU lacks are reserved, and must stay clear. */
static void configure_lbr(struct lbr *lbr)
{
	lbr->enable_msr = MSR_ARCH_LBR_CTL;
	lbr->disable_value = lbr->call_stack ? LBR_CTL_CALL_STACK : 0;
	if (lbr->features.has_ring_filter)
		lbr->disable_value |= (lbr->rings & EVTSEL_OS ? LBR_CTL_OS : 0) |
				      (lbr->rings & EVTSEL_USR ? LBR_CTL_USR : 0);
	for_each_bit(kind, lbr->features.has_kind_filter ? lbr->kinds : 0)
		lbr->disable_value |= kinds[kind].enable;
	lbr->enable_value = lbr->disable_value | LBR_CTL_EN;
	lbr->frozen_status = GLOBAL_STATUS_LBR_FRZ;
	lbr_stop(lbr);
}

static void clear_entries(const struct lbr *lbr)
{
	wrmsr(MSR_ARCH_LBR_DEPTH, lbr->features.depth);
}

static enum lbr_kind decode_kind(u64 info)
{
	enum lbr_kind kind = 0;

	while (kind < LBR_FAR && kinds[kind].type != FIELD_GET(LBR_INFO_TYPE, info))
		kind++;
	return kind;
}

static struct lbr_record read_entry(const struct lbr *lbr, unsigned age)
{
	u64 from = rdmsr(MSR_ARCH_LBR_FROM(age)), to = rdmsr(MSR_ARCH_LBR_TO(age));
	u64 info = rdmsr(MSR_ARCH_LBR_INFO(age));

	(void)lbr;
	return (struct lbr_record){
		.state = from || to ? LBR_RETIRED : LBR_EMPTY,
		.from = from,
		.to = to,
		.mispredicted = info & LBR_INFO_MISPREDICT,
		.kind = decode_kind(info),
		.raw_from = from,
		.raw_to = to,
		.raw_info = info,
	};
}

const struct lbr_driver intel_arch_lbr_driver = {
	.get_features = get_features,
	.configure = configure_lbr,
	.clear = clear_entries,
	.read = read_entry,
};
