/* BRS and LBRv2 share these pairs of FROM and TO registers, but use different formats. */
#pragma once

#include "model/amd/msr.h"
#include "pmu/amd/branch_regs.h"

struct record {
	u64 from, to;
};

/* Returns a pointer to the register that `msr` addresses in the first `depth` records, or NULL. */
static inline u64 *find_record_register(struct record *records, unsigned depth, u32 msr)
{
	if (msr < MSR_AMD_SAMP_BR_FROM(0) || msr >= MSR_AMD_SAMP_BR_FROM(depth))
		return NULL;

	const unsigned index = (msr - MSR_AMD_SAMP_BR_FROM(0)) / 2;

	return msr == MSR_AMD_SAMP_BR_FROM(index) ? &records[index].from : &records[index].to;
}
