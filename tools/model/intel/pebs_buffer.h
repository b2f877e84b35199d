/* Accesses the PEBS buffer and the counter reset values in the guest's debug store (DS) area. */
#pragma once

#include "model/intel/pebs_record.h"

enum store_result { STORED, STORED_AT_THRESHOLD, BUFFER_FULL, BUFFER_UNUSABLE };

enum store_result pebs_store_record(struct cpu *cpu, u64 ds_area, const struct pebs_bytes *record);

/* Returns the counter's reset value masked to its width, or 0 if the DS area cannot be read. */
u64 pebs_get_reset_value(struct cpu *cpu, u64 ds_area, unsigned counter_index);
