/*
 * Tests of cache and TLB events. A workload with unavoidable misses must produce a high count, and a control
 * workload without misses must produce a low one.
 */
#include "harness/measurement.h"
#include "suites/common/count_symptom.h"
#include "suites/common/sources.h"
#include "workloads/walk.h"

#define MISS_ITERATIONS 2000

/* This iteration count makes the misses of the window's entry and exit code, and of VM exits, negligible. */
#define HIT_ITERATIONS 16000

#define MAX_MISSES_PER_ITERATION 32
ESTIMATED_BOUND(forced_misses, 800,
		"From 1/4 to 32 events per access that must miss: prefetchers and coalesced TLB "
		"entries hide misses, and page walks and wrong-path execution add some");
ESTIMATED_BOUND(avoided_misses, 400,
		"At most 1 event per 8 accesses to one line or page: only the window's entry and exit "
		"code and a host's interrupts can miss");

static void expect_misses(struct test *t, const char *check, enum event_id event,
			  const struct workload_run *run, u64 low, u64 high, const struct bound *bound)
{
	struct counter_config config = make_config(t->pmu, t->pmu->usable, event, EVTSEL_ALL_RINGS);
	struct counts counts;

	if (!config.counters) {
		set_skip_reason(t, "needs a counter for %s, which this core does not list or firmware uses",
				event_get_name(event));
		return;
	}
	if (!measure_clean(t, &config, run, &counts))
		return;

	select_metric_row(t, "%s/%s", event_get_name(event), check);
	for_each_counter(counter, config.counters) {
		set_config_context(t, &config, counter);
		add_failure_detail(t, "workload=%s iterations=%lu", run->workload->name, run->iterations);
		if (!report_known_count(t, config.select[counter], BIT(counter), counts.values[counter], low,
					high))
			expect_between(t, check, counts.values[counter], low, high, bound);
		record_ratio(t, "per_iteration", counts.values[counter], run->iterations);
	}
}

static void expect_misses_and_hits(struct test *t, enum event_id event, const struct workload_run *miss_run,
				   const struct workload_run *hit_run)
{
	expect_misses(t, "forced", event, miss_run, miss_run->iterations / 4,
		      MAX_MISSES_PER_ITERATION * miss_run->iterations, &forced_misses_bound);
	expect_misses(t, "avoided", event, hit_run, 0, hit_run->iterations / 8, &avoided_misses_bound);
}

TEST(count, cache, "A load after CLFLUSH is a cache reference and a miss, and a repeated load is neither",
     .requirement = require_counters,
     .source = SOURCE_ARCH_EVENT("PMCx060 and PMCx064", "LLC Reference and LLC Misses"),
     .needs_idle_sibling = true)
{
	const struct workload_run flushed = { .workload = &cache_miss_workload,
					      .iterations = MISS_ITERATIONS,
					      .data = test_get_workload_data(t) };
	const struct workload_run cached = { .workload = &moves_workload,
					     .iterations = HIT_ITERATIONS,
					     .data = test_get_workload_data(t) };

	expect_misses_and_hits(t, EV_CACHE_MISSES, &flushed, &cached);
	expect_misses_and_hits(t, EV_CACHE_REFERENCES, &flushed, &cached);
}

static void expect_tlb_misses(struct test *t, enum event_id event, const struct workload *workload)
{
	struct walk all_pages = { walk_pages, PAGES_BEYOND_TLB - 1 }, one_page = { walk_pages, 0 };

	expect_misses_and_hits(
		t, event,
		&(struct workload_run){
			.workload = workload, .iterations = PAGES_BEYOND_TLB, .data = &all_pages },
		&(struct workload_run){
			.workload = workload, .iterations = PAGES_BEYOND_TLB, .data = &one_page });
}

TEST(count, dtlb, "Loads from more pages than any TLB has entries miss it, and loads from one page do not",
     .requirement = require_counters,
     .source = SOURCE_MODEL_EVENT("PMCx045", "DTLB_LOAD_MISSES.WALK_COMPLETED"), .prepare = map_walk_pages,
     .needs_idle_sibling = true)
{
	expect_tlb_misses(t, EV_DTLB_MISSES, &load_walk_workload);
}

TEST(count, itlb, "Calls to more pages than any TLB has entries miss it, and calls to one page do not",
     .requirement = require_counters, .source = SOURCE_MODEL_EVENT("PMCx085", "ITLB_MISSES.WALK_COMPLETED"),
     .prepare = map_walk_pages, .needs_idle_sibling = true)
{
	expect_tlb_misses(t, EV_ITLB_MISSES, &call_walk_workload);
}
