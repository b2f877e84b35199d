/* Declares the workloads in marked.asm and their exported labels. */
#pragma once

#include "measure/workload.h"

#define INDEXED_LOADS	  128
#define INDEXED_LOAD_SIZE 6

extern const struct workload indexed_loads_workload;

/* An access of n bytes goes to offset n * WIDTHS_STRIDE. */
#define WIDTHS_STRIDE 65

extern const struct workload widths_workload;
extern const u8 widths_load_1[], widths_store_2[], widths_load_4[], widths_no_access[], widths_store_8[],
	widths_load_16[];

extern const struct workload flushed_lines_workload, flushed_code_workload;
extern const u8 flushed_lines_miss[], flushed_lines_prefetch[], flushed_lines_hit[],
	flushed_lines_no_access[];

extern const struct workload branch_kinds_workload;
extern const u8 branch_kinds_no_branch[], branch_kinds_not_taken[], branch_kinds_taken[], branch_kinds_call[],
	branch_kinds_jump[], branch_kinds_return[], branch_kinds_indirect[], branch_kinds_landing[],
	branch_kinds_again[], branch_kinds_top[];

#define RING_SLOTS	 24
#define RING_SLOT_SIZE	 64
#define RING_JUMP_OFFSET 18 /* byte offset of the branch in its slot */

extern const struct workload jump_ring_workload, straight_workload;
