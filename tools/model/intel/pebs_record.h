/* Builds one PEBS record in the CPU's record format. */
#pragma once

#include "model/intel/pmu_info.h"

#define PEBS_MAX_LBR_ENTRIES 256

struct pebs_sample {
	const struct retired *retired; /* the instruction that triggered the assist */
	u64 status;		       /* GLOBAL_STATUS, or Applicable Counters from format 3 */
	u64 groups;		       /* PEBS_DATA_CFG, or 0 if no counter is adaptive */
	u64 min_latency;	       /* lower limit of the reported load latency */
	bool is_memory_event;	       /* the event reports a data address */
};

struct pebs_bytes {
	size_t size;
	u8 data[sizeof(struct pebs_basic) + sizeof(struct pebs_memory) + sizeof(struct pebs_gprs) +
		sizeof(struct pebs_xmms) + PEBS_MAX_LBR_ENTRIES * sizeof(struct pebs_lbr)];
};

enum pebs_format pebs_get_format(struct cpu *cpu);
void pebs_build_record(struct cpu *cpu, const struct pebs_sample *sample, struct pebs_bytes *record);
