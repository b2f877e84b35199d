/* These tests cover the L3 miss filter (Zen 4 and later) and the load latency filter (Zen 5 and later). */
#include "suites/ibs/memory.h"

#define SOURCE_L3_FILTER "AMD APM vol. 2, 13.3.5, IBS Filtering"

static const char *require_l3_filter(const struct pmu *pmu)
{
	REQUIRE(ibs_has_caps(pmu, IBS_CAP_ZEN4), "needs the L3 miss filter of IBS, from Zen 4 on");
	return NULL;
}

static const char *require_op_l3_filter(const struct pmu *pmu)
{
	REQUIRE_MET(require_op_sampling(pmu));
	return require_l3_filter(pmu);
}

static const char *require_fetch_l3_filter(const struct pmu *pmu)
{
	REQUIRE_MET(require_fetch_sampling(pmu));
	return require_l3_filter(pmu);
}

/*
 * Returns whether `sample` is an op that cannot have missed the cache. It excludes CLFLUSH, the fences and
 * the prefetch, because AMD does not document how the filters classify them.
 */
static bool is_known_non_miss(const struct ibs_sample *sample)
{
	return is_sample_at(sample, flushed_lines_no_access) ||
	       (is_sample_at(sample, flushed_lines_hit) && !(sample->data3 & IBS_DC_MISS));
}

TEST(ibs, op_l3_filter, "With L3MissOnly, only ops that missed L3 are reported",
     .requirement = require_op_l3_filter, .source = SOURCE_L3_FILTER, .needs_idle_sibling = true)
{
	struct stream ops = make_flushed_load_stream(t, 16), hot = make_op_stream(t, &widths_workload, 16);
	struct violations unfiltered = { 0 };

	ops.ibs.flags |= IBS_OP_L3_MISS_ONLY;
	for_each_sample(sample, &ops)
		record_violation_if(&unfiltered, sample, is_known_non_miss(sample));

	hot.ibs.flags = ops.ibs.flags;
	hot.allow_no_samples = true;
	for_each_sample(sample, &hot)
		record_violation_if(&unfiltered, sample, !(sample->data3 & IBS_DC_MISS));
	expect_no_violations(t, "unfiltered", 0, &unfiltered);
}

/* The front end may prefetch a flushed line, so unfiltered samples first establish that fetches miss L3. */
static void expect_fetch_misses_reported(struct test *t)
{
	struct stream unfiltered = make_fetch_stream(t, &flushed_code_workload, 64), filtered = unfiltered;
	u64 misses = 0;

	for_each_sample(sample, &unfiltered)
		misses += (sample->ctl & IBS_FETCH_COMP) && (sample->ctl & IBS_FETCH_L3_MISS);
	record_ratio(t, "l3_misses_when_flushed", misses, unfiltered.count);

	filtered.ibs.flags |= IBS_FETCH_L3_MISS_ONLY;
	filtered.requested_count = 1;
	set_check_context(t, "workload=flushed_code l3_miss_only=1");
	if (misses > unfiltered.count / 6)
		expect_samples(&filtered);
}

/* A hot loop can miss L3 in its first iteration and after an SMI, but not in steady state. */
TEST(ibs, fetch_l3_filter,
     "With L3MissOnly, the fetches of a hot loop are not reported, and those that miss are",
     .requirement = require_fetch_l3_filter, .source = SOURCE_L3_FILTER)
{
	struct stream hot = make_fetch_stream(t, &jump_ring_workload, 16), filtered = hot;
	struct violations unfiltered = { 0 };

	expect_samples(&hot);
	filtered.ibs.flags |= IBS_FETCH_L3_MISS_ONLY;
	filtered.allow_no_samples = true;
	for_each_sample(sample, &filtered)
		record_violation_if(&unfiltered, sample, !(sample->ctl & IBS_FETCH_L3_MISS));
	expect_no_violations(t, "unfiltered", 0, &unfiltered);

	set_check_context(t, "workload=flushed_code");
	expect_fetch_misses_reported(t);
}

static const char *require_latency_filter(const struct pmu *pmu)
{
	REQUIRE_MET(require_op_sampling(pmu));
	REQUIRE(ibs_has_caps(pmu, IBS_CAP_LD_LAT), "needs the load latency filter of IBS, from Zen 5 on");
	return NULL;
}

/*
 * Checks that only loads slower than `steps` * IBS_LD_LAT_STEP cycles are reported. If `samples_expected`, at
 * least some must be. Zen 5 requires L3MissOnly together with LdLatEn.
 */
static void expect_latency_above_threshold(struct test *t, u64 steps, bool samples_expected)
{
	struct stream ops = make_flushed_load_stream(t, 8);
	struct violations below_threshold = { 0 };

	ops.ibs.flags |= IBS_OP_L3_MISS_ONLY | IBS_OP_LD_LAT_EN | FIELD_PREP(IBS_OP_LD_LAT_THRSH, steps - 1);
	ops.allow_no_samples = !samples_expected;
	if (!samples_expected)
		ops.requested_count = 8;
	set_check_context(t, "threshold=%lu", steps * IBS_LD_LAT_STEP);
	for_each_sample(sample, &ops)
		record_violation_if(&below_threshold, sample,
				    is_known_non_miss(sample) ||
					    (is_primary_miss(sample) &&
					     get_miss_latency(sample) < steps * IBS_LD_LAT_STEP));
	expect_no_violations(t, "too_fast", 0, &below_threshold);
}

TEST(ibs, latency_filter, "With LdLatEn, only loads above the threshold are reported",
     .requirement = require_latency_filter,
     .source = "AMD's Linux patches of 2025 for the Zen 5 load latency filter, IBS_OP_CTL[LdLatEn]",
     .needs_idle_sibling = true)
{
	const u64 max_steps = FIELD_GET(IBS_OP_LD_LAT_THRSH, UINT64_MAX) + 1;
	struct stream ops = make_flushed_load_stream(t, 8);
	u64 min_latency = UINT64_MAX;

	for_each_sample(sample, &ops)
		if (is_primary_miss(sample))
			min_latency = min_u64(min_latency, get_miss_latency(sample));
	if (min_latency == UINT64_MAX) {
		mark_inconclusive(t, "0 of %lu sampled loads allocated a miss buffer, and 1 is required",
				  ops.count);
		return;
	}
	record_min(t, "least_latency", min_latency);

	/* Test one threshold well below the memory latency, and one above the latency of most loads. */
	expect_latency_above_threshold(t, 1, min_latency > IBS_LD_LAT_STEP + IBS_LD_LAT_STEP / 2);
	expect_latency_above_threshold(t, min_u64(min_latency / IBS_LD_LAT_STEP + 2, max_steps), false);
}
