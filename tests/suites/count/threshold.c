/*
 * Tests of the counter mask, invert and edge bits. The cycle event increments by exactly 1 per cycle on every
 * core, so the expected count of each setting follows from the setting's definition.
 */
#include "harness/measurement.h"
#include "suites/common/sources.h"
#include "suites/count/bounds.h"
#include "workloads/workloads.h"

#define ITERATIONS 2000

/* This is a lower bound on the cycles that the dependency chain takes. */
#define MIN_CYCLES (ITERATIONS * CHAIN_MIN_CYCLES)

#define MAX_OVERHEAD_EVENTS (ITERATIONS / 10)
ESTIMATED_BOUND(threshold_overhead, 500,
		"At most 1 event per 10 iterations for a condition that is never true: the window's "
		"entry and exit and a host's interrupts may add some");
ESTIMATED_BOUND(branch_edges, 200,
		"From 1/4 to 1.1 rising edges per branch: branches that retire in the same or in "
		"consecutive cycles share an edge");

#define CMASK(events) FIELD_PREP(EVTSEL_CMASK, events)

static void expect_counts(struct test *t, const char *check, enum event_id event, u64 flags, u64 low,
			  u64 high, const struct bound *bound)
{
	struct counter_config config = make_config(t->pmu, GENERAL_COUNTERS, event, flags | EVTSEL_ALL_RINGS);
	struct counts counts;

	if (!config.counters) {
		set_skip_reason(t, "needs a general counter for %s", event_get_name(event));
		return;
	}
	if (!measure_clean(t, &config,
			   &(struct workload_run){ .workload = &chain_workload, .iterations = ITERATIONS },
			   &counts))
		return;
	for_each_counter(counter, config.counters) {
		set_config_context(t, &config, counter);
		expect_between(t, check, counts.values[counter], low, high, bound);
	}
}

TEST(count, counter_mask, "With a counter mask, only cycles with at least the mask's number of events count",
     .requirement = require_counters, .source = SOURCE_COUNTERS)
{
	expect_counts(t, "reached", EV_CYCLES, CMASK(1), MIN_CYCLES, UINT64_MAX, &chain_latency_bound);
	expect_counts(t, "not_reached", EV_CYCLES, CMASK(2), 0, MAX_OVERHEAD_EVENTS,
		      &threshold_overhead_bound);
	expect_counts(t, "not_reached", EV_CYCLES, CMASK(3), 0, MAX_OVERHEAD_EVENTS,
		      &threshold_overhead_bound);
}

TEST(count, invert, "With the invert bit, only cycles with fewer events than the mask count",
     .requirement = require_counters, .source = SOURCE_COUNTERS)
{
	expect_counts(t, "fewer", EV_CYCLES, CMASK(2) | EVTSEL_INV, MIN_CYCLES, UINT64_MAX,
		      &chain_latency_bound);
	expect_counts(t, "not_fewer", EV_CYCLES, CMASK(1) | EVTSEL_INV, 0, MAX_OVERHEAD_EVENTS,
		      &threshold_overhead_bound);
}

/* The workload's branches are many cycles apart, so each branch is a rising edge. */
TEST(count, edge, "With edge detection, only the rising edges of a condition count",
     .requirement = require_counters, .source = SOURCE_COUNTERS)
{
	expect_counts(t, "edges", EV_BRANCHES, CMASK(1) | EVTSEL_EDGE, ITERATIONS / 4,
		      ITERATIONS + MAX_OVERHEAD_EVENTS, &branch_edges_bound);
	expect_counts(t, "no_edges", EV_CYCLES, CMASK(1) | EVTSEL_EDGE, 0, MAX_OVERHEAD_EVENTS,
		      &threshold_overhead_bound);
}
