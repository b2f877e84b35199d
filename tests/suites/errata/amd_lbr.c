/*
 * Tests of erratum 1452: instructions other than branches are recorded in the LBR, with a reserved bit set.
 */
#include "suites/errata/amd.h"
#include "suites/lbr/recorder.h"

#define SOURCE_1452 "Linux arch/x86/events/amd/lbr.c, amd_pmu_lbr_read()"

static u64 get_sequence_count(const struct test *t)
{
	return select_by_effort(t, 200, 50000);
}

static const char *require_lbrv2(const struct pmu *pmu)
{
	REQUIRE_MET(require_zen(pmu));
	return require_lbr(pmu);
}

TEST(errata, amd_1452, "Only branches enter the LBR", .requirement = require_lbrv2, .source = SOURCE_1452,
     .needs_idle_sibling = true)
{
	struct lbr lbr = make_unfiltered_lbr();
	u64 false_records = 0, records = 0;
	struct lbr_stack stack;
	struct path path;

	for (u64 remaining = get_sequence_count(t); remaining; remaining--) {
		struct workload_run run = plan_branch_sequence(t, LBR_ALL_KINDS, &path);

		if (!record_run(t, &lbr, &run, &stack))
			return;
		false_records += stack.entries[LBR_NOT_A_BRANCH];
		records += lbr.features.depth - stack.entries[LBR_EMPTY];
	}
	expect_erratum(t, AMD_1452, false_records, records, "records");
}

static const char *require_1452(const struct pmu *pmu)
{
	REQUIRE_MET(require_erratum(AMD_1452, pmu));
	return require_lbr(pmu);
}

TEST(errata, amd_1452_workaround,
     "Without the records that have bit 61 set, the LBR contains the executed branches",
     .requirement = require_1452, .source = SOURCE_1452, .needs_idle_sibling = true)
{
	struct entry_counts counts = { 0 };

	expect_branch_sequences(t, LBR_ALL_KINDS, get_sequence_count(t), &counts);
	record_sum(t, "dropped", counts.entries[LBR_NOT_A_BRANCH]);
}
