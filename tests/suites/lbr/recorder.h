/* These helpers record known code with the LBR and compare the records with the executed path. */
#pragma once

#include "harness/measurement.h"
#include "pmu/lbr.h"

#define SOURCE_LBR "AMD APM vol. 2, 13.1.1.9 and 13.1.8, and Linux's amd/lbr.c; Intel SDM vol. 3, LBR Stack"

const char *require_lbr(const struct pmu *pmu);
const char *require_call_stack(const struct pmu *pmu);

static inline bool has_amd_lbr(const struct pmu *pmu)
{
	return pmu->lbr && pmu->cpu_info.architecture == ARCH_AMD;
}

static inline struct lbr make_unfiltered_lbr(void)
{
	return (struct lbr){ .kinds = LBR_ALL_KINDS, .rings = EVTSEL_ALL_RINGS };
}

/* A path lists the last taken branches of a workload run, newest first. */
struct path {
	unsigned length;
	struct step {
		u64 from_min, from_max;
		u64 to; /* 0 for the return to the harness */
		enum lbr_kind kind;
		unsigned fusable_size; /* bytes in the preceding instruction, or 0 if that is a branch */
	} steps[LBR_MAX_ENTRIES];

	bool is_fusion_disabled; /* Otherwise AMD may record the preceding instruction as the source. */

	/* expect_path() accumulates these over the runs that reuse the path, so they start at 0. */
	u64 checked_stacks, wrong_sources;
};

/* Appends `step` as the oldest branch of `path`. Does nothing if `path` is full. */
void path_add(struct path *path, struct step step);

extern const struct workload branch_sequence_workload;

/*
 * Returns a ring 0 run of the branch sequence that ends at a random exit, and stores its expected records in
 * `path`. The run takes enough branches of the types in the bitmask `kinds` to fill any LBR stack.
 */
struct workload_run plan_branch_sequence(struct test *t, u64 kinds, struct path *path);

/*
 * Arms the LBR, records only `run`, and reads the records into `stack`. The LBR also records interrupts, so
 * this initializes `detector` to observe the run. It is for use in an attempt_function.
 */
void record_run_once(struct disturbance_detector *detector, struct pmu *pmu, struct lbr *lbr,
		     const struct workload_run *run, struct lbr_stack *stack);

/* Repeats record_run_once() until a run is clean. Returns false if the test is inconclusive. */
bool record_run(struct test *t, struct lbr *lbr, const struct workload_run *run, struct lbr_stack *stack);

/* Records `workload` in call-stack mode. Its data is the struct msr_write that stops the LBR. */
bool record_call_stack(struct test *t, struct lbr *lbr, const struct workload *workload,
		       struct lbr_stack *stack);

/* Stores in `path` the branch at `index` of the branch sequence, and the branches that precede it. */
void trace_branch_sequence(size_t index, struct path *path);

/* Checks that the records in `stack` match `path`. */
bool expect_matching_records(struct test *t, const struct lbr *lbr, const struct lbr_stack *stack,
			     struct path *path);

/* Acts like expect_matching_records(), and also checks that no record is missing. */
bool expect_path(struct test *t, const struct lbr *lbr, const struct lbr_stack *stack, struct path *path);

/* Returns the number of records whose source and target are both in `workload`. */
unsigned count_records_within(const struct lbr_stack *stack, const struct workload *workload);

/* Returns the number of records in `stack` that differ from the record at the same index in `other`. */
unsigned count_changed_records(const struct lbr_stack *stack, const struct lbr_stack *other);

/* Accumulates the number of entries in each enum lbr_state over several stacks. */
struct entry_counts {
	u64 entries[LBR_STATES];
	u64 oldest_retired; /* stacks whose oldest entry is a retired branch */
};

void entry_counts_add(struct entry_counts *counts, const struct lbr_stack *stack);

/*
 * Records `run_count` runs of the branch sequence with the type filter `kinds`, and checks each path. Returns
 * false at the first mismatch, or if the test is inconclusive.
 */
bool expect_branch_sequences(struct test *t, u64 kinds, u64 run_count, struct entry_counts *counts);
