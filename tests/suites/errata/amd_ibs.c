/* Tests of errata 1238, 1293 and 1347, which corrupt fields of IBS samples. */
#include "suites/errata/amd.h"
#include "suites/ibs/pages.h"
#include "workloads/marked.h"

/*
 * Speculation can occasionally give a field either value. A field is considered corrupt only if it is wrong
 * in at least this number of samples, and in more than the reciprocal fraction of all samples.
 */
#define ERROR_THRESHOLD 8

ESTIMATED_BOUND(amd_ibs_field_errors, NO_GROSS_LIMIT,
		"A field of IBS samples is corrupt if it is wrong in 8 or more samples and in over "
		"1/8 of them: speculation may give either value");

struct field_stats {
	u64 wrong, total;
};

static void count_sample(struct field_stats *stats, bool wrong)
{
	stats->wrong += wrong;
	stats->total++;
}

static u64 count_significant_errors(struct field_stats stats)
{
	return stats.wrong >= ERROR_THRESHOLD && stats.wrong * ERROR_THRESHOLD > stats.total ? stats.wrong
											     : 0;
}

static const char *require_zen_fetch_sampling(const struct pmu *pmu)
{
	REQUIRE_MET(require_zen(pmu));
	REQUIRE(is_known_zen(pmu), "needs a core whose PPR defines the L2 miss bits");
	return require_fetch_sampling(pmu);
}

static const char *require_zen_op_sampling(const struct pmu *pmu)
{
	REQUIRE_MET(require_zen(pmu));
	REQUIRE(is_known_zen(pmu), "needs a core whose PPR defines the L2 miss bits");
	return require_op_sampling(pmu);
}

#define SOURCE_IBS_ERRATUM(number)                                           \
	"AMD revision guide for family 19h models 00h-0Fh, erratum " #number \
	", as applied in Linux's amd-sample-raw.c"

/* A loop of 24 cache lines stays in the instruction cache, and a fetch that missed L2 also missed L1. */
TEST(errata, amd_1238, "IbsIcMiss is clear in a hot loop, and set where the fetch missed L2",
     .requirement = require_zen_fetch_sampling, .source = SOURCE_IBS_ERRATUM(1238),
     .needs_idle_sibling = true)
{
	struct stream hot = make_fetch_stream(t, &jump_ring_workload, 100);
	struct stream cold = make_fetch_stream(t, &flushed_code_workload, 100);
	struct field_stats missed_hot = { 0 }, hit_cold = { 0 };

	hot.ibs.omits_workarounds = cold.ibs.omits_workarounds = true;
	set_check_context(t, "workload=jump_ring");
	for_each_sample(sample, &hot)
		if (sample->ctl & IBS_FETCH_COMP)
			count_sample(&missed_hot, sample->ctl & IBS_FETCH_IC_MISS);
	set_check_context(t, "workload=flushed_code");
	for_each_sample(sample, &cold)
		if ((sample->ctl & IBS_FETCH_COMP) && (sample->ctl & IBS_FETCH_L2_MISS))
			count_sample(&hit_cold, !(sample->ctl & IBS_FETCH_IC_MISS));

	clear_check_context(t);
	record_ratio(t, "ic_misses_when_hot", missed_hot.wrong, missed_hot.total);
	record_ratio(t, "ic_hits_with_l2_miss", hit_cold.wrong, hit_cold.total);
	expect_erratum(t, AMD_1238, count_significant_errors(missed_hot) + count_significant_errors(hit_cold),
		       missed_hot.total + hit_cold.total, "samples");
}

/* Statistics of data cache misses on flushed lines. A sample is wrong if it reports no L2 miss. */
struct flushed_misses {
	struct field_stats affected, unaffected; /* with SwPf or DcMissNoMabAlloc, and with neither */
	struct field_stats prefetches;
};

static struct flushed_misses sample_flushed_misses(struct test *t, const u8 *target_address,
						   u64 quick_samples, bool raw)
{
	struct stream ops = make_op_stream(t, &flushed_lines_workload, quick_samples);
	struct flushed_misses stats = { 0 };

	ops.target_address = target_address;
	ops.ibs.omits_workarounds = raw;
	for_each_sample(sample, &ops) {
		bool flushed = is_sample_at(sample, flushed_lines_miss) ||
			       is_sample_at(sample, flushed_lines_prefetch);
		bool is_affected = sample->data3 & (IBS_SW_PF | IBS_DC_MISS_NO_MAB_ALLOC);

		if (!flushed || !(sample->data3 & IBS_DC_MISS))
			continue;
		count_sample(is_affected ? &stats.affected : &stats.unaffected,
			     !(sample->data3 & IBS_L2_MISS));
		if (is_sample_at(sample, flushed_lines_prefetch))
			count_sample(&stats.prefetches, !(sample->data3 & IBS_L2_MISS));
	}
	return stats;
}

/*
 * A prefetch may retire before L2 responds. A CPU that never reports an L2 miss for a prefetch is therefore
 * architecturally permitted, but one that reports it intermittently is not.
 */
TEST(errata, amd_1293, "A prefetch of a flushed line reports an L2 miss, as a load does",
     .requirement = require_zen_op_sampling, .source = SOURCE_IBS_ERRATUM(1293), .needs_idle_sibling = true)
{
	struct flushed_misses stats = sample_flushed_misses(t, flushed_lines_prefetch, 48, true);

	record_ratio(t, "prefetches_without_l2_miss", stats.affected.wrong, stats.affected.total);
	record_ratio(t, "loads_without_l2_miss", stats.unaffected.wrong, stats.unaffected.total);
	if (!stats.prefetches.total)
		mark_erratum_not_exercised(t, AMD_1293, "no prefetch reported a miss");
	else if (stats.prefetches.wrong == stats.prefetches.total &&
		 !erratum_applies(AMD_1293, &t->pmu->cpu_info))
		mark_erratum_not_exercised(t, AMD_1293,
					   "no prefetch reported an L2 miss, and none is documented to");
	else if (count_significant_errors(stats.unaffected))
		mark_erratum_not_exercised(t, AMD_1293,
					   "the control loads did not report their L2 misses either");
	else
		expect_erratum(t, AMD_1293, count_significant_errors(stats.affected), stats.affected.total,
			       "samples");
}

static const char *require_1293(const struct pmu *pmu)
{
	REQUIRE_MET(require_erratum(AMD_1293, pmu));
	return require_op_sampling(pmu);
}

TEST(errata, amd_1293_workaround, "Samples without SwPf and DcMissNoMabAlloc report their L2 misses",
     .requirement = require_1293, .source = SOURCE_IBS_ERRATUM(1293), .needs_idle_sibling = true)
{
	struct field_stats unaffected = sample_flushed_misses(t, flushed_lines_miss, 32, false).unaffected;

	expect_nonzero(t, "misses", unaffected.total);
	expect_equal(t, "without_l2_miss", count_significant_errors(unaffected), 0);
}

/* The test maps no 1 GiB page at this address, so page size code 2 can only be caused by the erratum. */
TEST(errata, amd_1347, "A fetch from a 2 MiB page reports page size 1",
     .requirement = require_zen_fetch_sampling, .source = SOURCE_IBS_ERRATUM(1347),
     .prepare = prepare_page_mappings)
{
	struct stream fetches = make_fetch_stream(t, &large_page_mapping.ring, 16);
	u64 symptoms = 0, translated = 0;

	for_each_sample(sample, &fetches) {
		if (sample->ctl & IBS_FETCH_PHY_ADDR_VALID) {
			translated++;
			symptoms += FIELD_GET(IBS_FETCH_L1_TLB_PG_SZ, sample->ctl) == IBS_1347_PAGE_2M;
		}
	}
	expect_erratum(t, AMD_1347, symptoms, translated, "samples");
}

static const char *require_1347(const struct pmu *pmu)
{
	REQUIRE_MET(require_zen_fetch_sampling(pmu));
	REQUIRE(erratum_is_listed(AMD_1347, &pmu->cpu_info), "needs a CPU model that lists the erratum");
	return NULL;
}

TEST(errata, amd_1347_workaround, "Decoded with the erratum's table, fetches report their page size",
     .requirement = require_1347, .source = SOURCE_IBS_ERRATUM(1347), .prepare = prepare_page_mappings)
{
	expect_fetch_page_sizes(t);
}
