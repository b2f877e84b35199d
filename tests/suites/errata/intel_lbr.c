/* Tests of Intel's LBR errata: the newest entry of a frozen stack, and zero-length calls. */
#include "suites/lbr/freeze.h"
#include "workloads/lbr.h"

#define SKL186_SOURCE "Intel specification update, SKL186"
/*
 * Runs frozen trials, and counts the stacks for which `has_symptom` is true. Checks their paths if it is
 * NULL.
 */
static void examine_frozen_stacks(struct test *t, enum erratum_id id,
				  bool (*has_symptom)(const struct lbr_stack *stack))
{
	struct freeze_trial *trial = TEST_ALLOC(t, struct freeze_trial);
	u64 symptom_count = 0, stack_count = 0;

	skip_unless_countable(t, EV_INSTRUCTIONS);
	trial->t = t;
	trial->counter = find_first_bit(get_event_counters(t->pmu, EV_INSTRUCTIONS));
	trial->freeze_enabled = true;
	for (u64 remaining = select_by_effort(t, 24, 500); remaining; remaining--) {
		if (!run_freeze_trial(trial))
			return;
		if (!trial->frozen)
			continue;
		stack_count++;
		if (has_symptom)
			symptom_count += has_symptom(&trial->at_nmi);
		else if (!expect_frozen_path(t, trial))
			return;
	}
	if (has_symptom || !stack_count)
		expect_erratum(t, id, symptom_count, stack_count, "frozen stacks");
}

static const char *require_legacy_lbr_freeze(const struct pmu *pmu)
{
	REQUIRE(core_is_between(&pmu->cpu_info, CORE_SANDY_BRIDGE, CORE_ICE_LAKE),
		"needs a P-core from Sandy Bridge to Ice Lake");
	return require_lbr_freeze(pmu);
}

TEST(errata, intel_skl186, "The newest entry of a frozen LBR does not repeat the one before it",
     .requirement = require_legacy_lbr_freeze, .source = SKL186_SOURCE, .needs_idle_sibling = true)
{
	examine_frozen_stacks(t, INTEL_SKL186, has_duplicate_top);
}

static const char *require_skl186(const struct pmu *pmu)
{
	REQUIRE(erratum_applies(INTEL_SKL186, &pmu->cpu_info), "needs a CPU with erratum SKL186");
	return require_lbr_freeze(pmu);
}

TEST(errata, intel_skl186_workaround,
     "Without a repeated newest entry, a frozen LBR contains the executed branches",
     .requirement = require_skl186, .source = SKL186_SOURCE, .needs_idle_sibling = true)
{
	examine_frozen_stacks(t, INTEL_SKL186, NULL);
}

TEST(errata, intel_bj94, "The newest entry of a frozen LBR has the source of its branch",
     .requirement = require_legacy_lbr_freeze, .source = "Intel specification update, BJ94",
     .needs_idle_sibling = true)
{
	examine_frozen_stacks(t, INTEL_BJ94, has_wrong_top_source);
}

static const char *require_legacy_call_stack(const struct pmu *pmu)
{
	REQUIRE(core_is_between(&pmu->cpu_info, CORE_HASWELL, CORE_ICE_LAKE),
		"needs a P-core from Haswell to Ice Lake");
	return require_call_stack(pmu);
}

TEST(errata, intel_hsd80, "Call-stack mode does not record a call to the next instruction",
     .requirement = require_legacy_call_stack, .source = "Intel specification update, HSD80",
     .needs_idle_sibling = true)
{
	static const struct workload zero_length_call = { .start = zero_length_call_start,
							  .end = zero_length_call_end };
	u64 call_count = select_by_effort(t, 8, 1000), recorded_count = 0, live_count = 0;
	struct lbr_stack stack;
	struct lbr lbr;

	for (u64 i = 0; i < call_count; i++) {
		if (!record_call_stack(t, &lbr, &zero_length_call, &stack))
			return;
		live_count += stack.count != 0;
		recorded_count += stack.records[0].to == (u64)zero_length_call_target;
	}
	expect_erratum(t, INTEL_HSD80, recorded_count, live_count, "calls");
}
