/* This is the driver for the model-specific LBR of cores up to Ice Lake and Tremont. */
#include "pmu/intel/lbr_regs.h"
#include "pmu/intel/regs.h"
#include "pmu/lbr.h"

/* This table gives the flag bits in the FROM and TO registers of each format, and whether LBR_INFO exists. */
static const struct {
	u64 from_flags, to_flags;
	bool has_info;
} formats[LBR_FORMAT_INFO_NO_TSX + 1] = {
	[LBR_FORMAT_EIP_FLAGS] = { .from_flags = LBR_FROM_MISPREDICT },
	[LBR_FORMAT_EIP_FLAGS_TSX] = { .from_flags = LBR_FROM_MISPREDICT | LBR_FROM_IN_TSX | LBR_FROM_ABORT },
	[LBR_FORMAT_INFO] = { .has_info = true },
	[LBR_FORMAT_CYCLES] = { .from_flags = LBR_FROM_MISPREDICT, .to_flags = LBR_TO_CYCLES },
	[LBR_FORMAT_INFO_NO_TSX] = { .has_info = true },
};

static struct lbr_features get_features(const struct pmu *pmu)
{
	const struct cpu_info *cpu_info = &pmu->cpu_info;
	unsigned format = pmu->intel.lbr_format;

	return (struct lbr_features){
		.depth = pmu->intel.lbr_depth,
		.has_ring_filter = true,
		/* On these cores, the jump filters also suppress calls and returns. */
		.has_kind_filter = !core_is_between(cpu_info, CORE_NEHALEM, CORE_WESTMERE) &&
				   cpu_info->core != CORE_SILVERMONT,
		.has_mispredict = formats[format].from_flags || formats[format].has_info,
		.has_call_stack = core_is_between(cpu_info, CORE_HASWELL, CORE_ICE_LAKE) ||
				  core_is_between(cpu_info, CORE_GOLDMONT, CORE_TREMONT),
		.has_freeze = pmu->version >= 2,
	};
}

static void configure_lbr(struct lbr *lbr)
{
	lbr->enable_msr = MSR_DEBUGCTL;
	lbr->disable_value = rdmsr(MSR_DEBUGCTL) & ~DEBUGCTL_LBR;
	lbr->enable_value = lbr->disable_value | DEBUGCTL_LBR;
	lbr->frozen_status = lbr->pmu->version >= 4 ? GLOBAL_STATUS_LBR_FRZ : 0;
	lbr_stop(lbr);
	wrmsr(MSR_LBR_SELECT, lbr_encode_select(lbr) | (lbr->call_stack ? LBR_SELECT_CALL_STACK : 0));
}

static u32 get_from_msr(const struct pmu *pmu, unsigned n)
{
	return pmu->cpu_info.core == CORE_SILVERMONT ? MSR_LBR_CORE_FROM(n) : MSR_LBR_FROM(n);
}

static u32 get_to_msr(const struct pmu *pmu, unsigned n)
{
	return pmu->cpu_info.core == CORE_SILVERMONT ? MSR_LBR_CORE_TO(n) : MSR_LBR_TO(n);
}

static void clear_entries(const struct lbr *lbr)
{
	for (unsigned n = 0; n < lbr->features.depth; n++) {
		wrmsr(get_from_msr(lbr->pmu, n), 0);
		wrmsr(get_to_msr(lbr->pmu, n), 0);
		if (formats[lbr->pmu->intel.lbr_format].has_info)
			wrmsr(MSR_LBR_INFO(n), 0);
	}
}

/*
 * Returns the address in `value`. The mask `flags` covers the top bits, and the address is sign-extended from
 * the bit below them.
 */
static u64 decode_address(u64 value, u64 flags)
{
	return flags ? sign_extend(value, find_first_bit(flags)) : value;
}

static struct lbr_record read_entry(const struct lbr *lbr, unsigned age)
{
	unsigned format = lbr->pmu->intel.lbr_format;
	unsigned n = (rdmsr(MSR_LBR_TOS) - age) & (lbr->features.depth - 1);
	u64 from = rdmsr(get_from_msr(lbr->pmu, n)), to = rdmsr(get_to_msr(lbr->pmu, n));
	u64 info = formats[format].has_info ? rdmsr(MSR_LBR_INFO(n)) : 0;

	return (struct lbr_record){
		.state = from || to ? LBR_RETIRED : LBR_EMPTY,
		.from = decode_address(from, formats[format].from_flags),
		.to = decode_address(to, formats[format].to_flags),
		.mispredicted =
			from & formats[format].from_flags & LBR_FROM_MISPREDICT || info & LBR_INFO_MISPREDICT,
		.raw_from = from,
		.raw_to = to,
		.raw_info = info,
	};
}

const struct lbr_driver intel_legacy_lbr_driver = {
	.get_features = get_features,
	.configure = configure_lbr,
	.clear = clear_entries,
	.read = read_entry,
};
