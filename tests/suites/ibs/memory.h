/* These helpers sample the load in flushed_lines that misses every cache level. */
#pragma once

#include "suites/ibs/stream.h"
#include "workloads/marked.h"

static inline struct stream make_flushed_load_stream(struct test *t, u64 quick_count)
{
	struct stream ops = make_op_stream(t, &flushed_lines_workload, quick_count);

	ops.target_address = flushed_lines_miss;
	return ops;
}

/*
 * Returns whether `sample` is the flushed load and allocated a miss buffer. A load that merges with an
 * outstanding miss reports no valid latency or data source.
 */
static inline bool is_primary_miss(const struct ibs_sample *sample)
{
	return is_sample_at(sample, flushed_lines_miss) &&
	       (sample->data3 & (IBS_DC_MISS | IBS_DC_MISS_NO_MAB_ALLOC)) == IBS_DC_MISS;
}

static inline u64 get_miss_latency(const struct ibs_sample *sample)
{
	return FIELD_GET(IBS_DC_MISS_LAT, sample->data3);
}
