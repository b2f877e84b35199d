/*
 * Helpers for the IBS tests. A stream iterates over the samples whose RIP is in a workload:
 *
 *	struct stream ops = make_op_stream(t, &widths_workload, 400);
 *
 *	for_each_sample(sample, &ops)
 *		...
 *
 * IBS also samples the harness, the NMI handler and perhaps SMM. The stream discards those samples.
 */
#pragma once

#include "harness/erratum.h"
#include "measure/workload.h"
#include "pmu/amd/ibs.h"

#define SOURCE_IBS	 "AMD APM vol. 2, 13.3; PPR for family 17h, MSRC001_1030 to MSRC001_103B"
#define SOURCE_IBS_FETCH "AMD APM vol. 2, 13.3.1 and 13.3.2; PPR for family 17h, MSRC001_1030 to MSRC001_1032"
#define SOURCE_IBS_OP	 "AMD APM vol. 2, 13.3.3 and 13.3.4; PPR for family 17h, MSRC001_1033 to MSRC001_103B"

/* These are `.requirement` callbacks for tests that need IBS to deliver NMIs. */
const char *require_ibs_op(const struct pmu *pmu);
const char *require_ibs_fetch(const struct pmu *pmu);
const char *require_ibs_interrupt(const struct pmu *pmu); /* at least one engine */

/*
 * These are `.requirement` callbacks for tests that sample with a stream or run_until_sampled(). Both fall
 * back to polling if IBS cannot deliver NMIs.
 */
const char *require_op_sampling(const struct pmu *pmu);
const char *require_fetch_sampling(const struct pmu *pmu);
const char *require_op_counting(const struct pmu *pmu);
const char *require_ibs_engine(const struct pmu *pmu);

/* Returns a bitmask, indexed by enum ibs_engine, of the engines that can take samples. */
u64 get_usable_engines(const struct pmu *pmu);

/*
 * Returns a configuration for `engine` with `period`. The op engine counts dispatched ops if the CPU supports
 * IbsOpCntCtl. The fetch engine has IbsRandEn set.
 */
struct ibs make_ibs_config(const struct pmu *pmu, enum ibs_engine engine, u64 period);

/*
 * Repeats `run` until ibs->samples reaches `samples` or the engine stops. Returns false if no sample arrives
 * within the timeout.
 */
bool run_until_sampled(struct ibs *ibs, const struct workload_run *run, u64 samples);

/*
 * Lets the handler stop the engine after `sample_count` further samples, which avoids racing with a pending
 * NMI. Returns the number of samples taken.
 */
u64 stop_after_samples(struct ibs *ibs, u64 sample_count);

struct stream {
	/* A test may change these fields before it reads the first sample. */
	struct ibs ibs;
	struct workload_run run;  /* iteration count is scaled to the period */
	const u8 *target_address; /* if set, only samples with this RIP increment `count` */
	bool allow_no_samples;	  /* if false, a sampling timeout fails the check "samples" */

	/*
	 * This optional callback returns true to accept a sample whose RIP is outside the workload, for
	 * example because its data address belongs to the workload.
	 */
	bool (*accepts_sample)(const struct stream *stream, const struct ibs_sample *sample);
	const void *context;

	u64 count; /* samples counted towards requested_count */

	struct test *t;
	u64 requested_count;
	u64 remaining_count;	  /* samples still required during the current batch */
	u64 off_target_count;	  /* consecutive samples not at target_address */
	u64 empty_batch_count;	  /* consecutive batches without a sample */
	struct ibs_sample *batch; /* on the test heap until the stream ends */
	unsigned batch_count, batch_index;
	bool exhausted;
};

/*
 * These return a stream of `quick_count` samples, or 100 times as many at effort=full. The workload runs in
 * ring 0.
 */
struct stream make_op_stream(struct test *t, const struct workload *workload, u64 quick_count);
struct stream make_fetch_stream(struct test *t, const struct workload *workload, u64 quick_count);

/*
 * Returns the next sample, or NULL at the end of the stream. The end of the stream frees its sample buffer,
 * and with it every test heap allocation that was made since the first call.
 */
const struct ibs_sample *stream_read_sample(struct stream *stream);

#define for_each_sample(sample, stream) \
	for (const struct ibs_sample *(sample); ((sample) = stream_read_sample(stream));)

/* Drains `stream`, which checks only that it delivers requested_count samples. */
static inline void expect_samples(struct stream *stream)
{
	while (stream_read_sample(stream))
		continue;
}

static inline bool is_sample_at(const struct ibs_sample *sample, const u8 *address)
{
	return sample->rip == (u64)address;
}

static inline bool is_counting_ops(const struct stream *ops)
{
	return ops->ibs.flags & IBS_OP_CNT_CTL;
}

/*
 * Checks that `samples`, the sample count of one instruction in a short loop, is nonzero. The check applies
 * only when counting ops, because counting cycles need not tag every instruction.
 */
void expect_instruction_tagged(const struct stream *ops, u64 samples);

/*
 * Returns whether the RIP of `sample` is in a load of indexed_loads, and stores the load's index in `index`.
 */
bool get_indexed_load(const struct ibs_sample *sample, u64 *index);

/* Returns whether the linear address of `sample` is in the array at `data` that indexed_loads reads. */
bool has_indexed_data_address(const struct ibs_sample *sample, const void *data);

/*
 * Returns true if the RIP of `sample` is not on an instruction boundary of indexed_loads, or if its RIP and
 * linear address identify different loads.
 */
bool is_indexed_load_inconsistent(const struct ibs_sample *sample, const void *data);

/* Counts the samples that violate an invariant, and saves the first for the failure detail. */
struct violations {
	u64 count, total;
	struct ibs_sample first;
};

void record_violation_if(struct violations *violations, const struct ibs_sample *sample, bool is_violation);

/* In the following functions, `fields` is the set of FIELD_IBS_* whose errata can explain a miss, or 0. */
bool expect_no_violations(struct test *t, const char *check, u64 fields, const struct violations *violations);

/* Reports KNOWN and returns true if an erratum explains `error_count` wrong samples among `total`. */
bool report_ibs_symptom(struct test *t, u64 fields, u64 error_count, u64 total);

/* Checks that more than half of `total` samples are among the `match_count` that have a property. */
bool expect_majority(struct test *t, const char *check, u64 fields, u64 match_count, u64 total,
		     const struct bound *bound);

/* Checks that at most half of `total` samples are among the `error_count` that lack a property. */
bool expect_minority(struct test *t, const char *check, u64 fields, u64 error_count, u64 total,
		     const struct bound *bound);

static inline bool is_known_zen(const struct pmu *pmu)
{
	return core_is_between(&pmu->cpu_info, CORE_ZEN1, CORE_ZEN5);
}

/* Returns whether a BKDG or PPR defines the sample fields that the APM reserves. */
static inline bool has_model_specific_fields(const struct pmu *pmu)
{
	return pmu->cpu_info.family < FAMILY_ZEN || is_known_zen(pmu);
}

/*
 * Returns the smallest majority of `count`, which is at least 1. It is the lower bound for properties that
 * speculation or prefetching can invalidate in individual samples.
 */
static inline u64 get_majority(u64 count)
{
	return count / 2 + 1;
}

extern const struct bound ibs_majority_bound, ibs_minority_bound, ibs_sample_count_bound;
