/* These tests cover stopping, clearing and freezing the LBR. */
#include "harness/erratum.h"
#include "pmu/amd/branch_regs.h"
#include "suites/lbr/freeze.h"

/* These address bits exist at every linear address width, and need no sign extension. */
#define LOW_ADDRESS_BITS BITS(46, 0)

DERIVED_BOUND(
	lbr_interrupt_record,
	"At most one frozen record is outside the workload: only the interrupt itself can follow the freeze request");

TEST(lbr, stop, "A stopped LBR keeps its records, and clearing it leaves none", .requirement = require_lbr,
     .source = SOURCE_LBR, .needs_idle_sibling = true)
{
	struct lbr lbr = make_unfiltered_lbr();
	struct lbr_stack stack, later;
	struct path path;
	struct workload_run run = plan_branch_sequence(t, LBR_ALL_KINDS, &path);

	if (!record_run(t, &lbr, &run, &stack) || !expect_nonzero(t, "retired", stack.count))
		return;
	execute_branches(t);
	lbr_read(&lbr, &later);
	expect_equal(t, "changed_while_stopped", count_changed_records(&stack, &later), 0);

	lbr_arm(&lbr, t->pmu);
	lbr_read(&lbr, &later);
	expect_equal(t, "empty_once_cleared", later.entries[LBR_EMPTY], lbr.features.depth);
}

static const char *require_amd_lbr(const struct pmu *pmu)
{
	REQUIRE(has_amd_lbr(pmu), "needs AMD LBRv2");
	return require_lbr(pmu);
}

static void expect_writable_bits(struct test *t, u32 msr, u64 mask)
{
	u64 wrong_bits = 0;

	for_each_bit(bit, mask) {
		wrmsr(msr, BIT(bit));
		wrong_bits |= (rdmsr(msr) & mask) ^ BIT(bit);
	}
	wrmsr(msr, 0);
	set_check_context(t, "msr=0x%x", msr);
	expect_bits(t, "wrong_bits", wrong_bits, 0);
}

TEST(lbr, registers, "Software can write the address and the flags of every entry",
     .requirement = require_amd_lbr, .source = "AMD APM vol. 2, 13.1.1.9", .needs_idle_sibling = true)
{
	for (unsigned n = 0; n < lbr_get_features(t->pmu).depth; n++) {
		expect_writable_bits(t, MSR_AMD_SAMP_BR_FROM(n), LOW_ADDRESS_BITS | AMD_LBR_FROM_MISPREDICT);
		expect_writable_bits(t, MSR_AMD_SAMP_BR_TO(n),
				     LOW_ADDRESS_BITS | AMD_LBR_TO_SPEC | AMD_LBR_TO_VALID);
	}
}

/*
 * The manuals do not specify whether the interrupt itself is recorded, so one record may be outside the
 * workload.
 */
static bool expect_freeze(struct test *t, struct freeze_trial *trial)
{
	unsigned outside_count =
		trial->at_nmi.count - count_records_within(&trial->at_nmi, &branch_sequence_workload);

	return expect_that(t, "frozen", trial->frozen, "frozen", "running") &&
	       expect_nonzero(t, "retired", trial->at_nmi.count) &&
	       expect_at_most(t, "records_after_nmi", outside_count, 1, &lbr_interrupt_record_bound) &&
	       expect_frozen_path(t, trial) &&
	       expect_equal(t, "changed_while_frozen", count_changed_records(&trial->at_nmi, &trial->later),
			    0) &&
	       expect_nonzero(t, "changed_once_thawed",
			      count_changed_records(&trial->after_unfreeze, &trial->later));
}

TEST(lbr, freeze,
     "A counter's interrupt freezes the LBR only if freezing is enabled, until software unfreezes it",
     .requirement = require_lbr_freeze,
     .source = "AMD APM vol. 2, 13.1.1.6; Intel SDM vol. 3, Freezing LBR and Performance Counters on PMI",
     .needs_idle_sibling = true)
{
	u64 counters = get_event_counters(t->pmu, EV_INSTRUCTIONS);
	struct freeze_trial *trial = TEST_ALLOC(t, struct freeze_trial);
	struct symptom duplicates = { .field = FIELD_LBR_TOP_ENTRY,
				      .effect = EFFECT_WRONG,
				      .conditions = WHEN_LBR_FREEZE,
				      .unit = "stacks" };

	skip_unless_countable(t, EV_INSTRUCTIONS);
	trial->t = t;
	for_each_counter(counter, counters) {
		set_counter_context(t, counter);
		trial->counter = counter;
		trial->freeze_enabled = false;
		if (!run_freeze_trial(trial))
			return;
		expect_that(t, "not_frozen", !trial->frozen, "running", "frozen");
		expect_that(t, "not_frozen_without_interrupt", !freezes_without_interrupt(trial), "running",
			    "frozen");

		trial->freeze_enabled = true;
		for (u64 remaining = div_round_up(select_by_effort(t, 60, 6000), count_bits(counters));
		     remaining; remaining--) {
			if (!run_freeze_trial(trial) || !expect_freeze(t, trial))
				return;
			duplicates.error += trial->at_nmi.entries[LBR_DUPLICATE];
			duplicates.total++;
		}
	}

	/* The driver drops a duplicate only under an erratum. On any other CPU it breaks the path. */
	report_known_symptom(t, &duplicates);
}
