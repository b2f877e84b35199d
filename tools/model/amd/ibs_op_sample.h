/* Builds the IBS sample of a tagged op. */
#pragma once

#include "model/amd/ibs.h"

/* Holds the IBS op data registers. A register that a sample does not use keeps its previous value. */
struct op_sample {
	u64 rip, data, data2, data3, data4;
	u64 linear_address, physical_address, branch_target;
};

void ibs_fill_op_sample(struct cpu *cpu, u32 caps, const struct retired *op, struct op_sample *sample);
