/* These tests check the LBR's branch type and privilege level filters. */
#include "suites/lbr/recorder.h"
#include "workloads/workloads.h"

#define NEAR_KINDS	 (LBR_ALL_KINDS & ~BIT(LBR_FAR))
#define RING_FILTER_RUNS 12

static const char *require_kind_filter(const struct pmu *pmu)
{
	REQUIRE_MET(require_lbr(pmu));
	REQUIRE(lbr_get_features(pmu).has_kind_filter, "needs an LBR that filters each type alone");
	return NULL;
}

TEST(lbr, near_filters, "The filter of each type of near branch acts on that type, and on no other",
     .requirement = require_kind_filter, .source = SOURCE_LBR, .needs_idle_sibling = true)
{
	u64 run_count = select_by_effort(t, 8, 1000);
	struct entry_counts counts = { 0 };

	for_each_bit(kind, NEAR_KINDS) {
		set_check_context(t, "only=%s", lbr_get_kind_name(kind));
		expect_branch_sequences(t, BIT(kind), run_count, &counts);
		set_check_context(t, "without=%s", lbr_get_kind_name(kind));
		expect_branch_sequences(t, LBR_ALL_KINDS & ~BIT(kind), run_count, &counts);
	}
}

/* The conditional branch of far_return jumps backwards, so every forward record in it is a far return. */
static unsigned count_far_returns(const struct lbr_stack *stack)
{
	unsigned count = 0;

	for (const struct lbr_record *r = stack->records; r < stack->records + stack->count; r++)
		count += workload_contains(&far_return_workload, r->from) &&
			 workload_contains(&far_return_workload, r->to) && r->to > r->from;
	return count;
}

TEST(lbr, far_filter, "Far transfers are recorded unless their filter excludes them",
     .requirement = require_kind_filter, .source = SOURCE_LBR, .needs_idle_sibling = true)
{
	const struct workload_run run = { &far_return_workload, .iterations = LBR_MAX_ENTRIES };
	struct lbr lbr = { .kinds = BIT(LBR_FAR), .rings = EVTSEL_ALL_RINGS };
	struct lbr_stack stack;

	if (!record_run(t, &lbr, &run, &stack))
		return;
	expect_nonzero(t, "far_recorded", count_far_returns(&stack));

	lbr.kinds = NEAR_KINDS;
	if (record_run(t, &lbr, &run, &stack))
		expect_equal(t, "far_leaked", count_far_returns(&stack), 0);
}

static const char *require_ring_filter(const struct pmu *pmu)
{
	REQUIRE_MET(require_lbr(pmu));
	REQUIRE(lbr_get_features(pmu).has_ring_filter, "needs an LBR that filters by ring");
	return NULL;
}

extern const u8 workload_start[], rodata_start[]; /* The linker places all ring 3 code between these. */

static bool is_user_code(u64 address)
{
	return address >= (u64)workload_start && address < (u64)rodata_start;
}

/* Returns the number of records of a ring 3 run whose target is in a ring outside `recorded_rings`. */
static unsigned count_excluded_targets(const struct lbr_stack *stack, u64 recorded_rings)
{
	unsigned count = 0;

	for (const struct lbr_record *r = stack->records; r < stack->records + stack->count; r++)
		count += !(recorded_rings & (is_user_code(r->to) ? EVTSEL_USR : EVTSEL_OS));
	return count;
}

/*
 * Runs the branch sequence in `ring` with the filter `recorded_rings`, and counts its records in `records`.
 * Only AMD defines the filtering of ring transitions, which is by the target's ring. Several runs are needed,
 * because wrong-path records at the end of one run may fill the stack.
 */
static bool count_ring_records(struct test *t, unsigned ring, u64 recorded_rings, u64 *records)
{
	struct lbr lbr = { .kinds = LBR_ALL_KINDS, .rings = recorded_rings };
	struct lbr_stack stack;
	struct path path;
	u64 excluded_targets = 0;

	*records = 0;
	for (unsigned run_count = 0; run_count < RING_FILTER_RUNS; run_count++) {
		struct workload_run run = plan_branch_sequence(t, LBR_ALL_KINDS, &path);

		run.ring = ring;
		if (!record_run(t, &lbr, &run, &stack))
			return false;
		*records += count_records_within(&stack, run.workload);
		excluded_targets += count_excluded_targets(&stack, recorded_rings);
	}
	if (ring && has_amd_lbr(t->pmu))
		expect_equal(t, "target_ring_leaked", excluded_targets, 0);
	return true;
}

TEST(lbr, rings, "The filter of each ring acts on the branches in that ring, and not on the other's",
     .requirement = require_ring_filter, .source = SOURCE_LBR, .needs_idle_sibling = true)
{
	for (unsigned ring = 0; ring <= 3; ring += 3) {
		u64 recorded, leaked;

		set_check_context(t, "ring=%u", ring);
		if (!count_ring_records(t, ring, get_ring_flag(ring), &recorded) ||
		    !count_ring_records(t, ring, EVTSEL_ALL_RINGS & ~get_ring_flag(ring), &leaked))
			return;
		expect_nonzero(t, "ring_recorded", recorded);
		expect_equal(t, "ring_leaked", leaked, 0);
	}
}
