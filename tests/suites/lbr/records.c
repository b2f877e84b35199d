/*
 * These tests check the contents of LBR records. All LBR tests need an idle SMT sibling, because siblings
 * share the LBR filter on Nehalem and the branch predictor on every core.
 */
#include "suites/lbr/recorder.h"
#include "workloads/lbr.h"
#include "workloads/workloads.h"

/* SWITCH_ITERATIONS is sufficient to fill any LBR stack and to train the predictor on the direct branches. */
#define SWITCH_ITERATIONS 100

#define ADD_SIZE	  4 /* bytes in the first instruction of a case */
#define DEC_SIZE	  3 /* bytes in the DEC before rand_switch_again */
#define DISPATCH_ADD_SIZE 3 /* bytes in the ADD before rand_switch_dispatch */

ESTIMATED_BOUND(
	lbr_random_mispredicts, 300,
	"At least 3/4 of the jumps to a random one of 20 cases are flagged: wrong-path records are assumed to bias the sample little");
ESTIMATED_BOUND(
	lbr_direct_mispredicts, 160,
	"At most 1/4 of the direct branches are flagged: the predictor is assumed to learn them in 100 iterations");

TEST(lbr, order, "The stack holds the last taken branches in order, to its full depth",
     .requirement = require_lbr, .source = SOURCE_LBR, .needs_idle_sibling = true)
{
	struct entry_counts counts = { 0 };

	record_mean(t, "depth", lbr_get_features(t->pmu).depth);
	if (expect_branch_sequences(t, LBR_ALL_KINDS, select_by_effort(t, 200, 20000), &counts))
		expect_nonzero(t, "oldest_retired", counts.oldest_retired);
}

static const char *require_branch_types(const struct pmu *pmu)
{
	REQUIRE(lbr_get_features(pmu).has_branch_kind, "needs the branch types of Intel's architectural LBR");
	return require_lbr(pmu);
}

TEST(lbr, types, "Each record gives the type of its branch", .requirement = require_branch_types,
     .source = SOURCE_LBR, .needs_idle_sibling = true)
{
	struct lbr lbr = make_unfiltered_lbr();
	struct lbr_stack stack;
	struct path path = { 0 };

	for (u64 run_count = select_by_effort(t, 16, 1000); run_count; run_count--) {
		struct workload_run run = plan_branch_sequence(t, LBR_ALL_KINDS, &path);

		if (!record_run(t, &lbr, &run, &stack) || !expect_path(t, &lbr, &stack, &path))
			return;
		for (unsigned age = 0; age < stack.count; age++) {
			const struct lbr_record *record = &stack.records[age];
			enum lbr_kind kind = path.steps[age].kind;

			add_failure_detail(t, "from=0x%lx info=0x%lx", record->raw_from, record->raw_info);
			if (!expect_that(t, "type", record->kind == kind, lbr_get_kind_name(kind),
					 lbr_get_kind_name(record->kind)))
				return;
			clear_check_context(t);
		}
	}
}

static struct workload_run prepare_switch_run(struct test *t)
{
	u64 *random_state = test_get_workload_data(t);

	*random_state = test_get_random(t) | 1;
	return (struct workload_run){ &rand_switch_workload, SWITCH_ITERATIONS, .data = random_state };
}

static const char *require_mispredict_flag(const struct pmu *pmu)
{
	REQUIRE_MET(require_lbr(pmu));
	REQUIRE(lbr_get_features(pmu).has_mispredict, "needs an LBR with a mispredict flag");
	return NULL;
}

struct mispredict_stats {
	u64 records, flagged;
};

/*
 * A predictor gets at most 1 in 20 indirect jumps right, and learns the direct branches. The bounds are wide,
 * because wrong-path records also occupy entries and bias the sample.
 */
TEST(lbr, mispredict, "A jump to a random case is flagged as mispredicted, and direct branches are not",
     .requirement = require_mispredict_flag, .source = SOURCE_LBR, .needs_idle_sibling = true)
{
	struct lbr lbr = make_unfiltered_lbr();
	struct mispredict_stats random = { 0 }, direct = { 0 };
	struct lbr_stack stack;

	for (u64 runs = select_by_effort(t, 100, 10000); runs; runs--) {
		struct workload_run run = prepare_switch_run(t);

		if (!record_run(t, &lbr, &run, &stack))
			return;
		for (const struct lbr_record *r = stack.records; r < stack.records + stack.count; r++) {
			bool is_dispatch = (u64)rand_switch_dispatch - r->from <= DISPATCH_ADD_SIZE;
			struct mispredict_stats *stats = is_dispatch ? &random : &direct;

			if (workload_contains(run.workload, r->to)) {
				stats->records++;
				stats->flagged += r->mispredicted;
			}
		}
	}
	record_ratio(t, "random_flagged", random.flagged, random.records);
	record_ratio(t, "direct_flagged", direct.flagged, direct.records);
	add_failure_detail(t, "random_records=%lu direct_records=%lu", random.records, direct.records);
	expect_at_least(t, "random_flagged", random.flagged, max_u64(random.records * 3 / 4, 1),
			&lbr_random_mispredicts_bound);
	expect_at_most(t, "direct_flagged", direct.flagged, direct.records / 4,
		       &lbr_direct_mispredicts_bound);
}

/*
 * Stores in `path` the branches that rand_switch takes from the generator state `state`. The workload returns
 * the sum of its case numbers, so a single iteration returns the case that it selected.
 */
static void trace_switch(u64 state, struct path *path)
{
	const struct workload_run single_iteration = { &rand_switch_workload, 1, .data = &state };
	const u64 dispatch = (u64)rand_switch_dispatch, loop_branch = (u64)rand_switch_again;
	u8 cases[SWITCH_ITERATIONS];

	for (unsigned i = 0; i < SWITCH_ITERATIONS; i++)
		cases[i] = run_workload_in_window(&single_iteration, NULL);

	path->length = 0;
	path_add(path, (struct step){ loop_branch, (u64)rand_switch_workload.end, 0, LBR_RETURN, 0 });
	for (unsigned i = SWITCH_ITERATIONS; i--;) {
		u64 start = (u64)&rand_switch_cases[(size_t)cases[i] * SWITCH_CASE_SIZE];

		path_add(path, (struct step){ start + ADD_SIZE, start + ADD_SIZE, loop_branch - DEC_SIZE,
					      LBR_RELATIVE_JUMP, ADD_SIZE });
		path_add(path,
			 (struct step){ dispatch, dispatch, start, LBR_INDIRECT_JUMP, DISPATCH_ADD_SIZE });
		path_add(path, (struct step){ loop_branch, loop_branch, (u64)rand_switch_loop,
					      LBR_CONDITIONAL, DEC_SIZE });
	}
}

struct switch_recording {
	struct test *t;
	struct lbr lbr;
	struct lbr_stack stack;
	u64 seed; /* generator state at the start of the recorded run */
};

/* Each attempt uses a new random seed, because the predictor would learn a repeated sequence. */
static bool attempt_switch_recording(struct disturbance_detector *detector, void *context)
{
	struct switch_recording *recording = context;
	struct workload_run run = prepare_switch_run(recording->t);

	recording->seed = *(u64 *)run.data;
	record_run_once(detector, recording->t->pmu, &recording->lbr, &run, &recording->stack);
	return true;
}

static void expect_switch_paths(struct test *t, u64 run_count, bool is_fusion_disabled)
{
	struct switch_recording recording = { .t = t, .lbr = make_unfiltered_lbr() };
	struct entry_counts counts = { 0 };
	struct path path = { .is_fusion_disabled = is_fusion_disabled };

	while (run_count--) {
		if (!run_until_clean(t, attempt_switch_recording, &recording))
			return;
		trace_switch(recording.seed, &path);
		if (!expect_path(t, &recording.lbr, &recording.stack, &path))
			return;
		entry_counts_add(&counts, &recording.stack);
	}
	record_sum(t, "wrong_path", counts.entries[LBR_WRONG_PATH]);
	expect_nonzero(t, "retired", counts.entries[LBR_RETIRED]);
}

/* On AMD, enabling the legacy LBR too disables branch fusion, so that each source is exact. */
TEST(lbr, wrong_path, "Where nearly every jump is mispredicted, the valid records are the path that retired",
     .requirement = require_lbr, .source = SOURCE_LBR, .needs_idle_sibling = true)
{
	expect_switch_paths(t, select_by_effort(t, 100, 10000), false);
	if (!has_amd_lbr(t->pmu))
		return;
	set_check_context(t, "fusion=disabled");
	wrmsr(MSR_DEBUGCTL, rdmsr(MSR_DEBUGCTL) | DEBUGCTL_LBR);
	expect_switch_paths(t, select_by_effort(t, 32, 1000), true);
	wrmsr(MSR_DEBUGCTL, rdmsr(MSR_DEBUGCTL) & ~DEBUGCTL_LBR);
}

TEST(lbr, call_stack, "In call-stack mode the stack holds the calls that have not returned",
     .requirement = require_call_stack, .source = "Intel SDM vol. 3, Call-Stack Mode",
     .needs_idle_sibling = true)
{
	static const struct workload nested_calls = { .name = "nest",
						      .start = nested_calls_start,
						      .end = nested_calls_end };
	struct lbr lbr;
	struct path path = { 0 };
	struct lbr_stack stack;

	for (const struct branch_descriptor *call = nested_calls_table + NESTED_CALL_DEPTH;
	     call-- > nested_calls_table;)
		path_add(&path, (struct step){ call->from, call->from, call->to, call->kind, 0 });

	if (record_call_stack(t, &lbr, &nested_calls, &stack))
		expect_path(t, &lbr, &stack, &path);
}
