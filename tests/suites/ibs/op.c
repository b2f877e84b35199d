/* These tests check the RIP and the branch fields of op samples. */
#include "harness/shared.h"
#include "suites/ibs/stream.h"
#include "workloads/marked.h"
#include "workloads/workloads.h"

#define QUARTERS 4

/*
 * Among MIN_SAMPLES_FOR_BRANCH_OP samples of an instruction that decodes to several ops, at least one is
 * expected to tag its branch op.
 */
#define MIN_SAMPLES_FOR_BRANCH_OP 32

ESTIMATED_BOUND(ibs_spread, 200,
		"Each quarter of a loop gets its share of the samples, within 25% and the statistical "
		"margin: no document excludes a small bias");
ESTIMATED_BOUND(ibs_branch_share, 300,
		"Branches get at least 3/5 of their share of the samples: tagging may correlate with "
		"mispredictions");
ESTIMATED_BOUND(ibs_branch_op, NO_GROSS_LIMIT,
		"Of 32 samples of an instruction with several ops, 1 tags its branch op: with fewer "
		"samples the flags are not required");

static bool has_workload_data_address(const struct stream *stream, const struct ibs_sample *sample)
{
	return has_indexed_data_address(sample, stream->run.data);
}

/*
 * These are statistics of samples in indexed_loads. Each load has a unique data address, so the RIP register
 * and the linear address register can be checked against each other.
 */
struct load_stats {
	u64 samples, requested_count, with_address;
	struct violations inconsistent;
	u64 in_quarter[QUARTERS];
};

static void collect_load_stats(struct stream *ops, struct load_stats *stats)
{
	u64 index;

	ops->accepts_sample = has_workload_data_address;
	for_each_sample(sample, ops) {
		stats->with_address += (sample->data3 & IBS_DC_LIN_ADDR_VALID) != 0;
		record_violation_if(&stats->inconsistent, sample,
				    is_indexed_load_inconsistent(sample, ops->run.data));
		if (get_indexed_load(sample, &index))
			stats->in_quarter[index * QUARTERS / INDEXED_LOADS]++;
	}
	stats->samples = ops->count;
	stats->requested_count = ops->requested_count;
}

static void collect_load_stats_by_ops(struct test *t, void *result)
{
	struct stream ops = make_op_stream(t, &indexed_loads_workload, 700);

	ops.allow_no_samples = true;
	collect_load_stats(&ops, result);
}

static const struct load_stats *get_shared_load_stats(struct test *t)
{
	static const struct shared_experiment experiment = { sizeof(struct load_stats),
							     .run = collect_load_stats_by_ops };
	const struct load_stats *stats = get_shared_result(t, &experiment);

	expect_at_least(t, "samples", stats->samples, stats->requested_count, &ibs_sample_count_bound);
	return stats;
}

static void expect_consistent_rips(struct test *t, const struct load_stats *stats)
{
	expect_majority(t, "with_address", FIELD_IBS_OP_RIP, stats->with_address, stats->samples,
			&ibs_majority_bound);
	expect_no_violations(t, "misplaced", FIELD_IBS_OP_RIP, &stats->inconsistent);
}

TEST(ibs, op_rip, "A tagged op reports its own address, regardless of NMI latency",
     .requirement = require_op_sampling, .source = SOURCE_IBS_OP)
{
	struct stream by_cycles = make_op_stream(t, &indexed_loads_workload, 100);
	struct load_stats stats = { 0 };

	set_check_context(t, "mode=ops");
	expect_consistent_rips(t, get_shared_load_stats(t));

	by_cycles.ibs.flags = 0;
	set_check_context(t, "mode=cycles");
	collect_load_stats(&by_cycles, &stats);
	expect_consistent_rips(t, &stats);
}

TEST(ibs, both_rings, "IBS has no privilege filter, and samples ring 3 as it does ring 0",
     .requirement = require_ibs_engine, .source = SOURCE_IBS)
{
	for_each_bit(engine, get_usable_engines(t->pmu)) {
		for (unsigned ring = 0; ring <= 3; ring += 3) {
			struct stream stream = (engine == IBS_OP ? make_op_stream : make_fetch_stream)(
				t, &jump_ring_workload, 32);

			stream.run.ring = ring;
			set_check_context(t, "engine=%s ring=%u", ibs_layout[engine].name, ring);
			expect_samples(&stream);
		}
	}
}

/* No document excludes a bias within a dispatch group, so each quarter of the loop spans many groups. */
TEST(ibs, op_spread, "Counting ops distributes the samples uniformly over a loop",
     .requirement = require_op_counting, .source = SOURCE_IBS_OP)
{
	const u64 *hits = get_shared_load_stats(t)->in_quarter;
	u64 loads = 0;

	for (unsigned i = 0; i < QUARTERS; i++)
		loads += hits[i];

	u64 expected = loads / QUARTERS, margin = expected / 4 + get_statistical_margin(t, expected);

	for (unsigned i = 0; i < QUARTERS; i++) {
		set_check_context(t, "quarter=%u", i);
		u64 deviation = max_u64(hits[i], expected) - min_u64(hits[i], expected);

		if (deviation <= margin || !report_ibs_symptom(t, FIELD_IBS_OP_SPREAD, deviation, loads))
			expect_between(t, "share", hits[i], expected - min_u64(margin, expected),
				       expected + margin, &ibs_spread_bound);
		record_min(t, "fewest", hits[i]);
		record_max(t, "most", hits[i]);
	}
}

ESTIMATED_BOUND(
	ibs_valid_targets, 150,
	"More than half of the taken branches report a target: the PPR permits 0 for an invalid one, which is assumed to be rare");

#define TAKEN (IBS_OP_BRN_RET | IBS_OP_BRN_TAKEN)

static const struct branch_kind {
	const char *name;
	const u8 *address, *target;
	u64 flags;
	bool has_multiple_ops; /* on some CPU models; only one op is the branch */
} kinds[] = {
	{ "none", branch_kinds_no_branch, NULL, 0, false },
	{ "not_taken", branch_kinds_not_taken, branch_kinds_taken, IBS_OP_BRN_RET, false },
	{ "taken", branch_kinds_taken, branch_kinds_call, TAKEN, false },
	{ "call", branch_kinds_call, branch_kinds_return, TAKEN, true },
	{ "return", branch_kinds_return, branch_kinds_jump, TAKEN | IBS_OP_RETURN, true },
	{ "jump", branch_kinds_jump, branch_kinds_indirect, TAKEN, false },
	{ "indirect", branch_kinds_indirect, branch_kinds_landing, TAKEN, false },
};

/* Returns the branch flags of `sample`. They are valid only if IbsOpBrnRet is set. */
static u64 get_branch_flags(const struct ibs_sample *sample)
{
	return sample->data & IBS_OP_BRN_RET ? sample->data & (TAKEN | IBS_OP_RETURN) : 0;
}

TEST(ibs, op_branches, "Each kind of branch reports its flags and its target",
     .requirement = require_op_sampling, .source = SOURCE_IBS_OP)
{
	struct stream ops = make_op_stream(t, &branch_kinds_workload, 500);
	struct {
		u64 samples, branch_samples;
		struct violations flags, target;
	} stats[ARRAY_SIZE(kinds)] = { 0 };
	u64 taken_count = 0, target_count = 0;

	for_each_sample(sample, &ops) {
		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
			const struct branch_kind *kind = &kinds[i];
			u64 flags = get_branch_flags(sample);

			if (!is_sample_at(sample, kind->address))
				continue;
			stats[i].samples++;
			stats[i].branch_samples += flags != 0;
			record_violation_if(&stats[i].flags, sample,
					    flags != kind->flags && (flags || !kind->has_multiple_ops));
			if (flags & IBS_OP_BRN_TAKEN) {
				taken_count++;
				target_count += sample->target != 0;
			}

			/*
			 * The APM gives the fall-through address for a branch that is not taken. The BKDGs do
			 * not.
			 */
			if (kind->target && sample->target &&
			    (kind->flags & IBS_OP_BRN_TAKEN || t->pmu->cpu_info.family >= FAMILY_ZEN)) {
				record_violation_if(&stats[i].target, sample,
						    sample->target != (u64)kind->target);
			}
		}
	}

	if (ops.ibs.has_target)
		expect_majority(t, "targets", FIELD_IBS_BRANCH_TARGET, target_count, taken_count,
				&ibs_valid_targets_bound);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		set_check_context(t, "branch=%s", kinds[i].name);
		expect_instruction_tagged(&ops, stats[i].samples);
		expect_no_violations(t, "flags", FIELD_IBS_OP_RIP | FIELD_IBS_OP_KIND, &stats[i].flags);
		expect_no_violations(t, "target", FIELD_IBS_OP_RIP | FIELD_IBS_BRANCH_TARGET,
				     &stats[i].target);
		if (kinds[i].has_multiple_ops && stats[i].samples >= MIN_SAMPLES_FOR_BRANCH_OP)
			expect_nonzero(t, "flags", stats[i].branch_samples);
	}
}

/*
 * Returns whether `sample` has a valid branch target for rand_switch. The indirect jump targets a case, each
 * case jumps to the end of the cases, and the loop branch targets the start of the loop.
 */
static bool has_switch_target(const struct ibs_sample *sample)
{
	u64 cases = (u64)rand_switch_cases, cases_end = cases + SWITCH_CASES * SWITCH_CASE_SIZE;
	u64 target = sample->target;

	if (is_sample_at(sample, rand_switch_dispatch))
		return target >= cases && target < cases_end && (target - cases) % SWITCH_CASE_SIZE == 0;
	if (sample->rip < cases_end)
		return target == cases_end;
	return sample->rip > (u64)rand_switch_again || !(sample->data & IBS_OP_BRN_TAKEN) ||
	       target == (u64)rand_switch_loop;
}

/*
 * Checks the fraction of `samples` that are `branches`. Every instruction of rand_switch is one op, and
 * fusion can only increase the fraction. The factor 3/5 allows for correlation between tagging and
 * mispredictions.
 */
static void expect_branch_ratio(struct test *t, u64 branches, u64 samples)
{
	const u64 *per_iteration = rand_switch_workload.events_per_iteration;
	u64 min_branches = samples * per_iteration[EV_BRANCHES] / per_iteration[EV_INSTRUCTIONS] * 3 / 5;

	min_branches -= min_u64(min_branches, get_statistical_margin(t, min_branches));
	if (!report_ibs_symptom(t, FIELD_IBS_OP_SPREAD, min_branches - min_u64(branches, min_branches),
				samples))
		expect_at_least(t, "branches", branches, min_branches, &ibs_branch_share_bound);
	record_ratio(t, "branches", branches, samples);
}

/* A predictor gets at most 1 in 20 uniformly random 20-way jumps right, and always learns a direct jump. */
TEST(ibs, op_mispredicts, "The jump of a random switch is mispredicted, and reports the case that it took",
     .requirement = require_op_sampling, .source = SOURCE_IBS_OP, .needs_idle_sibling = true)
{
	struct stream ops = make_op_stream(t, &rand_switch_workload, 96);
	struct violations wrong_targets = { 0 };
	u64 dispatch_mispredicts = 0, direct_branches = 0, direct_mispredicts = 0, total_samples = 0;

	*(u64 *)ops.run.data = test_get_random(t) | 1;
	ops.target_address = rand_switch_dispatch;
	for_each_sample(sample, &ops) {
		bool mispredicted = get_branch_flags(sample) && (sample->data & IBS_OP_BRN_MISP);

		total_samples++;
		record_violation_if(&wrong_targets, sample, sample->target && !has_switch_target(sample));
		if (is_sample_at(sample, rand_switch_dispatch)) {
			dispatch_mispredicts += mispredicted;
		} else if (get_branch_flags(sample)) {
			direct_branches++;
			direct_mispredicts += mispredicted;
		}
	}
	if (ops.count)
		expect_majority(t, "mispredicted", FIELD_IBS_OP_KIND, dispatch_mispredicts, ops.count,
				&ibs_majority_bound);
	expect_minority(t, "direct_mispredicted", FIELD_IBS_OP_KIND, direct_mispredicts, direct_branches,
			&ibs_minority_bound);
	expect_no_violations(t, "target", FIELD_IBS_OP_RIP | FIELD_IBS_BRANCH_TARGET, &wrong_targets);
	if (is_counting_ops(&ops))
		expect_branch_ratio(t, ops.count + direct_branches, total_samples);
	record_ratio(t, "mispredicted", dispatch_mispredicts, ops.count);
}
