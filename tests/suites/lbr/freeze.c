#include "suites/lbr/freeze.h"

#include "cpu/apic.h"
#include "harness/erratum.h"
#include "lib/string.h"
#include "pmu/sampler.h"
#include "workloads/lbr.h"
#include "workloads/workloads.h"

/*
 * PERIOD is in instructions. The branch sequence fills any LBR stack before the overflow, and usually runs
 * for longer than the skid.
 */
#define PERIOD	       1000
#define SEQUENCE_EXITS 12000

const char *require_lbr_freeze(const struct pmu *pmu)
{
	REQUIRE_MET(require_lbr(pmu));
	REQUIRE(lbr_get_features(pmu).has_freeze, "needs an LBR that can freeze");
	return NULL;
}

void execute_branches(const struct test *t)
{
	run_workload_in_window(
		&(struct workload_run){ &branch_sequence_workload, LBR_MAX_ENTRIES, .ring = 3 }, NULL);
	nmi_expect_late(1);
	apic_send_nmi(t->cpu);
	nmi_drain();
}

static void on_trial_overflow(struct sample_source *source, const struct sample *sample)
{
	((struct freeze_trial *)source->context)->nmi_rip = sample->ip;
}

/* Overflows trial->counter with the LBR running. Returns whether the NMI interrupted the branch sequence. */
static bool trigger_overflow(struct disturbance_detector *detector, struct lbr *lbr,
			     struct freeze_trial *trial)
{
	struct test *t = trial->t;
	struct counter_config config = make_config(t->pmu, BIT(trial->counter), EV_INSTRUCTIONS, EVTSEL_OS);
	struct sampler sampler = { .source = make_sample_source(&overflow_ops, on_trial_overflow, trial),
				   .one_shot = true };

	trial->nmi_rip = 0;
	sampler.period[trial->counter] = PERIOD + test_get_random(t) % PERIOD;
	detector_init(detector, t->pmu, &config, 1);
	sample_source_start(&sampler.source, t->pmu, &config);
	sampler.reserved_counters |= lbr->frozen_status; /* The handler must not unfreeze it. */

	detector_start(detector);
	lbr_start(lbr);
	run_workload_in_window(
		&(struct workload_run){ &branch_sequence_workload, .iterations = SEQUENCE_EXITS },
		sampler.source.window);
	sample_source_stop(&sampler.source);
	detector_stop(detector);
	return workload_contains(&branch_sequence_workload, trial->nmi_rip) &&
	       trial->nmi_rip != (u64)branch_sequence_exit;
}

/* The length of a wrong path is unbounded, so a frozen stack may contain only wrong-path records. */
static bool has_only_wrong_path_records(const struct lbr_stack *stack)
{
	return !stack->count && stack->entries[LBR_WRONG_PATH];
}

static bool attempt_freeze_trial(struct disturbance_detector *detector, void *context)
{
	struct freeze_trial *trial = context;
	struct test *t = trial->t;
	struct lbr lbr = make_unfiltered_lbr();

	lbr.freeze = trial->freeze_enabled;
	lbr_arm(&lbr, t->pmu);

	bool is_usable = trigger_overflow(detector, &lbr, trial);

	trial->frozen = lbr_is_frozen(&lbr);
	if (trial->frozen) {
		lbr_read(&lbr, &trial->at_nmi);
		is_usable &= !has_only_wrong_path_records(&trial->at_nmi);
		execute_branches(t);
		lbr_read(&lbr, &trial->later);
		lbr_unfreeze(&lbr);
		run_workload_in_window(
			&(struct workload_run){ &countdown_workload, .iterations = LBR_MAX_ENTRIES }, NULL);
	}
	lbr_stop(&lbr);
	lbr_read(&lbr, &trial->after_unfreeze);
	trial->lbr = lbr;
	return is_usable;
}

bool run_freeze_trial(struct freeze_trial *trial)
{
	return run_until_clean(trial->t, attempt_freeze_trial, trial);
}

bool freezes_without_interrupt(struct freeze_trial *trial)
{
	struct pmu *pmu = trial->t->pmu;
	struct counter_config config = make_config(pmu, BIT(trial->counter), EV_INSTRUCTIONS, EVTSEL_OS);
	struct lbr lbr = make_unfiltered_lbr();
	struct window window;

	lbr.freeze = true;
	lbr_arm(&lbr, pmu);
	window_prepare(&window, pmu, &config);
	counter_write(pmu, trial->counter, -PERIOD);
	lbr_start(&lbr);
	run_workload_in_window(&(struct workload_run){ &branch_sequence_workload, .iterations = PERIOD },
			       &window);

	bool is_frozen = lbr_is_frozen(&lbr);

	lbr_stop(&lbr);
	window_release(pmu, &config);
	wrmsr(pmu->status_clear, BIT(trial->counter) | lbr.frozen_status);
	return is_frozen;
}

bool has_duplicate_top(const struct lbr_stack *stack)
{
	return stack->entries[LBR_DUPLICATE] ||
	       (stack->count >= 2 && lbr_is_same_branch(&stack->records[0], &stack->records[1]));
}

/* Returns the branch of the sequence that has the target `to`, which is unique, or NULL. */
static const struct branch_descriptor *find_branch(u64 to)
{
	for (const struct branch_descriptor *branch = branch_sequence_table;
	     branch < branch_sequence_table_end; branch++)
		if (branch->to == to)
			return branch;
	return NULL;
}

bool has_wrong_top_source(const struct lbr_stack *stack)
{
	const struct branch_descriptor *branch = find_branch(stack->records[0].to);

	return branch && branch->from != stack->records[0].from;
}

/* The newest record is skipped if it is the interrupt itself, or if an erratum corrupted it. */
bool expect_frozen_path(struct test *t, struct freeze_trial *trial)
{
	struct lbr_stack stack = trial->at_nmi;
	struct symptom symptom = { .field = FIELD_LBR_FROM,
				   .effect = EFFECT_WRONG,
				   .conditions = WHEN_LBR_FREEZE,
				   .error = has_wrong_top_source(&stack),
				   .total = 1,
				   .unit = "stacks" };

	if (stack.count && (!workload_contains(&branch_sequence_workload, stack.records[0].to) ||
			    report_known_symptom(t, &symptom)))
		memmove(stack.records, stack.records + 1, --stack.count * sizeof(stack.records[0]));

	const struct branch_descriptor *newest = find_branch(stack.records[0].to);

	trace_branch_sequence(newest ? newest - branch_sequence_table : 0, &trial->path);
	return expect_matching_records(t, &trial->lbr, &stack, &trial->path);
}
