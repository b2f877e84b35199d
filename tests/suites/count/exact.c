/* Tests of deterministic events. Each event is counted on all capable counters simultaneously. */
#include "harness/measurement.h"
#include "suites/common/sources.h"
#include "workloads/workloads.h"

static void expect_exact_on_all_counters(struct test *t, const char *check, enum event_id event,
					 const struct workload *workload)
{
	struct counter_config config = make_config(t->pmu, t->pmu->usable, event, EVTSEL_ALL_RINGS);

	skip_unless_countable(t, event);
	expect_exact(t, check, &config,
		     &(struct workload_run){ .workload = workload, .data = test_get_workload_data(t) });
}

TEST(count, instructions, "Retired instructions are exact", .requirement = require_counters,
     .source = SOURCE_ARCH_EVENT("PMCx0C0", "Instruction Retired"))
{
	expect_exact_on_all_counters(t, "instructions", EV_INSTRUCTIONS, &mixed_workload);
}

TEST(count, branches, "Retired branches are exact", .requirement = require_counters,
     .source = SOURCE_ARCH_EVENT("PMCx0C2", "Branch Instruction Retired"))
{
	expect_exact_on_all_counters(t, "branches", EV_BRANCHES, &mixed_workload);
}

TEST(count, taken, "Taken branches are exact", .requirement = require_counters,
     .source = SOURCE_MODEL_EVENT("PMCx0C4", "BR_INST_RETIRED.NEAR_TAKEN"))
{
	expect_exact_on_all_counters(t, "taken", EV_TAKEN, &mixed_workload);
}

TEST(count, conditional, "Conditional branches are exact", .requirement = require_counters,
     .source = SOURCE_MODEL_EVENT("PMCx0D1", "BR_INST_RETIRED.COND"))
{
	expect_exact_on_all_counters(t, "conditional", EV_CONDITIONAL, &mixed_workload);
}

TEST(count, returns, "Near returns are exact", .requirement = require_counters,
     .source = SOURCE_MODEL_EVENT("PMCx0C8", "BR_INST_RETIRED.NEAR_RETURN"))
{
	expect_exact_on_all_counters(t, "returns", EV_RETURNS, &mixed_workload);
}

TEST(count, far, "Far transfers are exact", .requirement = require_counters,
     .source = SOURCE_MODEL_EVENT("PMCx0C6", "BR_INST_RETIRED.FAR_BRANCH"))
{
	expect_exact_on_all_counters(t, "far_transfers", EV_FAR, &far_return_workload);
}

/* The load and store tests need an idle sibling, because erratum HSD29 leaks both events between threads. */
TEST(count, loads, "Retired loads are exact", .requirement = require_counters,
     .source = "Intel perfmon event lists, MEM_INST_RETIRED.ALL_LOADS", .needs_idle_sibling = true)
{
	expect_exact_on_all_counters(t, "loads", EV_LOADS, &moves_workload);
}

TEST(count, stores, "Retired stores are exact", .requirement = require_counters,
     .source = "Intel perfmon event lists, MEM_INST_RETIRED.ALL_STORES", .needs_idle_sibling = true)
{
	expect_exact_on_all_counters(t, "stores", EV_STORES, &moves_workload);
}

TEST(count, independent, "Counters with different events do not disturb one another",
     .requirement = require_counters, .source = SOURCE_COUNTERS)
{
	static const enum event_id events[] = { EV_INSTRUCTIONS, EV_TAKEN, EV_BRANCHES };

	for (size_t rotation = 0; rotation < 2; rotation++) {
		struct counter_config config = { 0 };

		for_each_counter(counter, t->pmu->usable) {
			enum event_id event = events[(counter + rotation) % ARRAY_SIZE(events)];

			if (!(get_event_counters(t->pmu, event) & BIT(counter)))
				event = EV_INSTRUCTIONS;
			if (get_event_counters(t->pmu, event) & BIT(counter))
				config_add_event(&config, t->pmu, counter, event, EVTSEL_ALL_RINGS);
		}
		expect_exact(t, "count", &config,
			     &(struct workload_run){ .workload = &mixed_workload,
						     .data = test_get_workload_data(t) });
	}
	set_skip_reason(t, "needs a counter for instructions");
}

TEST(count, window, "The instruction overhead of a measurement window, before and after its subtraction",
     .requirement = require_counters, .measurement_only = true)
{
	const struct workload_run run = { .workload = &countdown_workload, .iterations = 1 };
	u64 workload_instructions = countdown_workload.events_per_iteration[EV_INSTRUCTIONS];
	struct trials trials[MAX_COUNTERS];

	skip_unless_countable(t, EV_INSTRUCTIONS);

	unsigned counter = find_first_bit(get_event_counters(t->pmu, EV_INSTRUCTIONS));
	struct counter_config config = make_config(t->pmu, BIT(counter), EV_INSTRUCTIONS, EVTSEL_ALL_RINGS);

	count_trials(t->pmu, &config, &run, MAX_SAVED_WINDOWS, trials);
	if (trials_classify(&trials[counter], workload_instructions) >= COUNT_WRONG_SLOPE) {
		mark_inconclusive(
			t, "one iteration counted %ld instructions (expected %lu) in %lu undisturbed windows",
			trials_get_slope(&trials[counter]), workload_instructions,
			trials_count_windows(&trials[counter]));
		return;
	}
	record_mean(t, "added", trials[counter].single.min_count - workload_instructions);
	record_mean(t, "after_subtraction", trials_get_slope(&trials[counter]) - workload_instructions);
}
