/* These helpers run one PEBS counter over a ring 3 workload, without interrupts, and collect its records. */
#pragma once

#include "harness/erratum.h"
#include "harness/measurement.h"
#include "pmu/intel/pebs.h"
#include "workloads/pebs.h"

#define SOURCE_PEBS "Intel SDM vol. 3, Processor Event Based Sampling"

#define PEBS_PERIOD 320
#define PEBS_LAG    32 /* maximum events between an overflow and the recorded event */

extern const struct bound pebs_lag_bound, pebs_period_bound;

#define MAX_COLLECTED_RECORDS 128

struct pebs_run_config {
	unsigned counter;
	enum event_id event;
	const struct workload *workload;
	u64 iterations;
	size_t data_offset; /* byte offset of the first access in the workload data */
	u64 initial_period; /* events until the first overflow; 0 selects `period` */

	/* These fields have the same meaning as in struct pebs. */
	u64 period;
	bool one_shot, basic, claims_full_buffer_pmis;
	unsigned capacity;
	u64 groups;
	unsigned latency_threshold; /* in cycles; if nonzero, replaces `event` */

	unsigned padding_bytes; /* between the last record slot and the absolute maximum */
};

struct pebs_records {
	const struct signed_data *data; /* the workload data of the test */
	u64 records;
	struct pebs_sample samples[MAX_COLLECTED_RECORDS];
	u64 status, count; /* GLOBAL_STATUS and the counter value after the run */
	u64 start_tsc, end_tsc;
	u64 select;	      /* event select of the counter */
	u64 full_buffer_pmis; /* PMIs that a full buffer raised without a status bit */
	u64 corrupt_bytes;    /* bytes modified beyond the absolute maximum */
	bool is_well_formed;  /* the buffer contained only complete records */
};

/*
 * Returns a configuration that samples the branches of signed_workload for `periods` periods, on the lowest
 * capable counter, and records all general-purpose registers.
 */
struct pebs_run_config make_branch_run_config(const struct test *t, u64 periods);

/* These convert `run_config` for tests that arm PEBS themselves instead of calling collect_records(). */
struct counter_config make_pebs_counter_config(const struct test *t,
					       const struct pebs_run_config *run_config);
struct workload_run make_pebs_workload_run(struct test *t, const struct pebs_run_config *run_config);

/* Starts `pebs` after disarming any counter that an earlier run left armed. */
void rearm_pebs(struct test *t, struct pebs *pebs, const struct counter_config *config);

/*
 * Sets the check context, runs `run_config` and checks that the records are well formed. Returns NULL if they
 * are not, or if an SMI or an unrelated NMI disturbed every attempt. The result is on the test heap, so a
 * caller that loops must release it with test_free_from().
 */
const struct pebs_records *collect_records(struct test *t, const struct pebs_run_config *run_config);

/*
 * Checks that `records` is at least 1 and is consistent with `events` events at `period`, where each record
 * may be delayed by up to `lag` events.
 */
bool expect_records(struct test *t, u64 records, u64 events, u64 period, u64 lag);

/* Returns a symptom of the run `result` with no error yet, for a check of `field` in its records. */
struct symptom make_record_symptom(const struct pebs_run_config *run_config,
				   const struct pebs_records *result, u64 field, u64 effect);

/*
 * Returns the number of records from the loop of signed_workload. The last record may come from after the
 * loop, which has a different IP and register state.
 */
u64 count_loop_records(const struct pebs_records *result);

/* Returns the number of records in `result` whose IP is outside `workload`. */
u64 count_outside_records(const struct pebs_records *result, const struct workload *workload);

/* Returns whether the SDM specifies that the first recordable event is the one after the overflow. */
static inline bool pebs_has_arming_delay(const struct pmu *pmu)
{
	return core_is_between(&pmu->cpu_info, CORE_NEHALEM, CORE_SKYLAKE);
}

bool pebs_has_registers(const struct pmu *pmu);
