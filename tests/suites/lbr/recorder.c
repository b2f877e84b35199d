#include "suites/lbr/recorder.h"

#include "harness/erratum.h"
#include "workloads/lbr.h"

#define MIN_BRANCHES_PER_KIND 5
#define LEA_SIZE	      7 /* bytes in the instruction before each exit branch */

/* The rate of wrong sources is taken over at least this number of stacks. */
#define MIN_RATE_STACKS 16

DOCUMENTED_BOUND(lbr_depth, "Each recorded branch fills an entry, up to the depth of the stack: " SOURCE_LBR);

const struct workload branch_sequence_workload = { .name = "tour",
						   .start = branch_sequence_start,
						   .end = branch_sequence_end };

const char *require_lbr(const struct pmu *pmu)
{
	REQUIRE(lbr_get_features(pmu).depth, "needs AMD LBRv2 or Intel's LBR");
	return require_counters(pmu);
}

const char *require_call_stack(const struct pmu *pmu)
{
	REQUIRE(lbr_get_features(pmu).has_call_stack, "needs the call-stack mode of Intel's LBR");
	return require_lbr(pmu);
}

void path_add(struct path *path, struct step step)
{
	if (path->length < ARRAY_SIZE(path->steps))
		path->steps[path->length++] = step;
}

static void add_if_recorded(struct path *path, u64 kinds, u64 from, u64 to, enum lbr_kind kind,
			    unsigned fusable_size)
{
	if (kinds & BIT(kind))
		path_add(path, (struct step){ from, from, to, kind, fusable_size });
}

/* Appends the branches of `kinds` among the first `branch_count` of the repeated sequence, newest first. */
static void add_sequence_branches(struct path *path, u64 kinds, size_t branch_count)
{
	size_t sequence_length = branch_sequence_table_end - branch_sequence_table;

	for (size_t i = branch_count; i-- && path->length < LBR_MAX_ENTRIES;) {
		const struct branch_descriptor *branch = &branch_sequence_table[i % sequence_length];

		add_if_recorded(path, kinds, branch->from, branch->to, branch->kind, 0);
	}
}

void trace_branch_sequence(size_t index, struct path *path)
{
	path->length = 0;
	add_sequence_branches(path, LBR_ALL_KINDS,
			      LBR_MAX_ENTRIES * (branch_sequence_table_end - branch_sequence_table) + index +
				      1);
}

static u64 count_exits_before(size_t index)
{
	u64 exits = 0;

	while (index--)
		exits += branch_sequence_table[index].exit != 0;
	return exits;
}

struct workload_run plan_branch_sequence(struct test *t, u64 kinds, struct path *path)
{
	size_t sequence_length = branch_sequence_table_end - branch_sequence_table,
	       index = test_get_random(t) % sequence_length;
	u64 pass_count = div_round_up(LBR_MAX_ENTRIES, MIN_BRANCHES_PER_KIND);

	while (!branch_sequence_table[index].exit)
		index--;

	path->length = 0;
	add_if_recorded(path, kinds, (u64)branch_sequence_exit, 0, LBR_RETURN, 0);
	add_if_recorded(path, kinds, branch_sequence_table[index].exit, (u64)branch_sequence_exit,
			LBR_CONDITIONAL, LEA_SIZE);
	add_sequence_branches(path, kinds, pass_count * sequence_length + index);
	return (struct workload_run){ &branch_sequence_workload,
				      .iterations = pass_count * count_exits_before(sequence_length) +
						    count_exits_before(index) + 1 };
}

void record_run_once(struct disturbance_detector *detector, struct pmu *pmu, struct lbr *lbr,
		     const struct workload_run *run, struct lbr_stack *stack)
{
	struct counter_config config = { 0 };
	struct window window;

	detector_init(detector, pmu, &config, 0);
	window_prepare(&window, pmu, &config);
	lbr_arm(lbr, pmu);
	window_append(&window, lbr->enable_msr, lbr->enable_value, lbr->disable_value);

	detector_start(detector);
	run_workload_in_window(run, &window);
	detector_stop(detector);

	window_release(pmu, &config);
	lbr_read(lbr, stack);
}

struct lbr_recording {
	struct pmu *pmu;
	struct lbr *lbr;
	const struct workload_run *run;
	struct lbr_stack *stack;
};

static bool attempt_lbr_recording(struct disturbance_detector *detector, void *context)
{
	const struct lbr_recording *recording = context;

	record_run_once(detector, recording->pmu, recording->lbr, recording->run, recording->stack);
	return true;
}

bool record_run(struct test *t, struct lbr *lbr, const struct workload_run *run, struct lbr_stack *stack)
{
	return run_until_clean(t, attempt_lbr_recording, &(struct lbr_recording){ t->pmu, lbr, run, stack });
}

bool record_call_stack(struct test *t, struct lbr *lbr, const struct workload *workload,
		       struct lbr_stack *stack)
{
	*lbr = (struct lbr){ .kinds = BIT(LBR_RELATIVE_CALL) | BIT(LBR_INDIRECT_CALL) | BIT(LBR_RETURN),
			     .rings = EVTSEL_ALL_RINGS,
			     .call_stack = true };
	lbr_arm(lbr, t->pmu);

	struct msr_write stop = { lbr->enable_msr, lbr->disable_value };

	return record_run(t, lbr, &(struct workload_run){ workload, 1, .data = &stop }, stack);
}

static bool has_matching_source(const struct test *t, const struct lbr_record *record,
				const struct path *path, unsigned age)
{
	const struct step *step = &path->steps[age];

	if (has_amd_lbr(t->pmu) && !path->is_fusion_disabled &&
	    record->from == step->from_min - step->fusable_size)
		return true;
	return record->from >= step->from_min && record->from <= step->from_max;
}

/* A power transition can occur at any time, and an erratum corrupts the source of the next branch. */
static bool report_known_source(struct test *t, struct path *path)
{
	return report_known_symptom(
		t, &(struct symptom){ .field = FIELD_LBR_FROM,
				      .effect = EFFECT_WRONG,
				      .conditions = WHEN_IDLE,
				      .error = ++path->wrong_sources,
				      .total = max_u64(path->checked_stacks, MIN_RATE_STACKS),
				      .unit = "stacks" });
}

bool expect_matching_records(struct test *t, const struct lbr *lbr, const struct lbr_stack *stack,
			     struct path *path)
{
	unsigned compared = min_u64(stack->count, path->length), age = 0;

	path->checked_stacks++;
	while (age < compared && (!path->steps[age].to || stack->records[age].to == path->steps[age].to) &&
	       (has_matching_source(t, &stack->records[age], path, age) || report_known_source(t, path)))
		age++;
	record_sum(t, "records", compared);

	if (age < compared) {
		const struct lbr_record *record = &stack->records[age];
		const struct step *step = &path->steps[age];

		add_failure_detail(t, "age=%u branch=%s branch_from=0x%lx branch_to=0x%lx", age,
				   lbr_get_kind_name(step->kind), step->from_max, step->to);
		add_failure_detail(t, "from=0x%lx to=0x%lx info=0x%lx enable=0x%lx select=0x%lx",
				   record->raw_from, record->raw_to, record->raw_info, lbr->enable_value,
				   lbr_encode_select(lbr));
	}
	return expect_equal(t, "path", age, compared);
}

bool expect_path(struct test *t, const struct lbr *lbr, const struct lbr_stack *stack, struct path *path)
{
	unsigned filled = lbr->features.depth - stack->entries[LBR_EMPTY];

	return expect_matching_records(t, lbr, stack, path) &&
	       expect_at_least(t, "entries", filled, min_u64(path->length, lbr->features.depth),
			       &lbr_depth_bound);
}

unsigned count_records_within(const struct lbr_stack *stack, const struct workload *workload)
{
	unsigned count = 0;

	for (unsigned age = 0; age < stack->count; age++)
		count += workload_contains(workload, stack->records[age].from) &&
			 workload_contains(workload, stack->records[age].to);
	return count;
}

unsigned count_changed_records(const struct lbr_stack *stack, const struct lbr_stack *other)
{
	unsigned changed = 0;

	for (unsigned age = 0; age < stack->count; age++)
		changed += stack->records[age].raw_from != other->records[age].raw_from ||
			   stack->records[age].raw_to != other->records[age].raw_to;
	return changed;
}

void entry_counts_add(struct entry_counts *counts, const struct lbr_stack *stack)
{
	for (enum lbr_state state = 0; state < LBR_STATES; state++)
		counts->entries[state] += stack->entries[state];
	counts->oldest_retired += stack->oldest_state == LBR_RETIRED;
}

bool expect_branch_sequences(struct test *t, u64 kinds, u64 run_count, struct entry_counts *counts)
{
	struct lbr lbr = { .kinds = kinds, .rings = EVTSEL_ALL_RINGS };
	struct lbr_stack stack;
	struct path path = { 0 };
	u64 retired = 0;

	while (run_count--) {
		struct workload_run run = plan_branch_sequence(t, kinds, &path);

		if (!record_run(t, &lbr, &run, &stack) || !expect_path(t, &lbr, &stack, &path))
			return false;
		entry_counts_add(counts, &stack);
		retired += stack.count;
	}
	return expect_nonzero(t, "retired", retired);
}
