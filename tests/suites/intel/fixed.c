/*
 * Tests of the fixed counters whose events are not deterministic. Each count is compared with an independent
 * measurement.
 */
#include "cpu/msr.h"
#include "suites/common/intel.h"
#include "workloads/workloads.h"

#define ITERATIONS 20000
#define TRIALS	   5

/* Every core since Core 2 issues at least 2 micro-ops per cycle, and none approaches 16. */
#define MIN_ISSUE_WIDTH 2
#define MAX_ISSUE_WIDTH 16

#define METRICS_ROUNDING 8

DERIVED_BOUND(
	intel_min_reference_rate,
	"At least 1/10 of the TSC's rate: thermal throttling gates the clock for at most 7/8 of the time");
ESTIMATED_BOUND(
	intel_max_reference_rate, 110,
	"At most 2% above the TSC's rate: the counter is assumed to advance in steps of one bus clock");
ESTIMATED_BOUND(
	intel_topdown, 130,
	"A fixed top-down counter is within 10% of a general one: Intel does not state that they agree exactly");
DERIVED_BOUND(
	intel_issue_width,
	"From 2 to 16 slots per cycle: the published issue widths of Intel's cores are within that range");
ESTIMATED_BOUND(intel_metrics_sum, 110,
		"The four top-down fractions sum to 255 within 8: Intel does not document their rounding");
ESTIMATED_BOUND(intel_metrics_cleared, 160,
		"A predictable loop has at most half the bad speculation of a random switch");

static const char *require_fixed_counter(const struct pmu *pmu, unsigned index, const char *skip_reason)
{
	REQUIRE_MET(require_intel(pmu));
	REQUIRE(pmu->usable & BIT(FIXED(index)), skip_reason);
	return NULL;
}

static struct workload_run make_switch_run(struct test *t)
{
	u64 *seed = test_get_workload_data(t);

	*seed = test_get_random(t) | 1;
	return (struct workload_run){ &rand_switch_workload,
				      select_by_effort(t, ITERATIONS / 4, 50 * ITERATIONS), 0, seed };
}

static const char *require_reference_counter(const struct pmu *pmu)
{
	REQUIRE_MET(require_intel_bare_metal(pmu));
	if (pmu->cpu_info.core == CORE_UNKNOWN && pmu->version < 4)
		return "needs a core whose reference cycles have the TSC's rate";
	return require_fixed_counter(pmu, FIXED_REFERENCE_CYCLES, "needs fixed counter 2");
}

/* The counter stops while the core clock is gated, which power throttling may do for 7/8 of the time. */
TEST(intel, reference_rate, "Fixed counter 2 runs at the rate of the TSC",
     .requirement = require_reference_counter,
     .source = "Intel SDM vol. 3, Fixed-Function Performance Counters")
{
	unsigned counter = FIXED(FIXED_REFERENCE_CYCLES);
	struct counter_config config = make_config(t->pmu, BIT(counter), EV_REF_CYCLES, EVTSEL_OS);
	struct workload_run run = { &chain_workload, select_by_effort(t, ITERATIONS, 50 * ITERATIONS), 0,
				    NULL };
	u64 max_rate = 0;

	for (unsigned trial = 0; trial < TRIALS; trial++) {
		struct counts counts;
		u64 start = rdtsc();

		count_window(t->pmu, &config, &run, &counts);
		max_rate = max_u64(max_rate, 1000 * counts.values[counter] / (rdtsc() - start));
	}
	set_config_context(t, &config, counter);
	if (expect_at_least(t, "per_1000_tsc", max_rate, 100, &intel_min_reference_rate_bound))
		expect_at_most(t, "per_1000_tsc", max_rate, 1020, &intel_max_reference_rate_bound);
	record_ratio(t, "per_tsc", max_rate, 1000);
}

/* This table gives the general-counter encoding of each fixed counter's top-down event. */
static const struct topdown_event {
	enum intel_fixed_counter fixed;
	enum intel_arch_event event;
	u64 select;
} topdown_events[] = {
	{ FIXED_SLOTS, ARCH_EVENT_SLOTS, INTEL_EVENT(0xa4, 0x01) },
	{ FIXED_BAD_SPECULATION, ARCH_EVENT_BAD_SPECULATION, INTEL_EVENT(0x73, 0x00) },
	{ FIXED_FRONTEND_BOUND, ARCH_EVENT_FRONTEND_BOUND, INTEL_EVENT(0x9c, 0x01) },
	{ FIXED_RETIRING, ARCH_EVENT_RETIRING, INTEL_EVENT(0xc2, 0x02) },
};

static bool has_topdown_event(const struct pmu *pmu, const struct topdown_event *topdown)
{
	return (pmu->usable & BIT(FIXED(topdown->fixed))) && (pmu->intel.arch_events & BIT(topdown->event)) &&
	       (pmu->usable & GENERAL_COUNTERS);
}

static const char *require_topdown_event(const struct pmu *pmu)
{
	REQUIRE_MET(require_intel(pmu));
	for (const struct topdown_event *topdown = topdown_events;
	     topdown < topdown_events + ARRAY_SIZE(topdown_events); topdown++)
		if (has_topdown_event(pmu, topdown))
			return NULL;
	return "needs a fixed counter of top-down slots (Ice Lake, Skymont or later)";
}

TEST(intel, topdown, "Each fixed counter of top-down slots agrees with a general one on its event",
     .requirement = require_topdown_event, .source = "Intel SDM vol. 3, Fixed-Function Performance Counters",
     .needs_idle_sibling = true)
{
	unsigned general = find_first_bit(t->pmu->usable);
	struct workload_run run = make_switch_run(t);

	for (const struct topdown_event *topdown = topdown_events;
	     topdown < topdown_events + ARRAY_SIZE(topdown_events); topdown++) {
		unsigned fixed = FIXED(topdown->fixed);
		struct counter_config config = { 0 };
		struct counts counts;
		u64 margin;

		if (!has_topdown_event(t->pmu, topdown))
			continue;
		config_add_raw(&config, general, topdown->select | EVTSEL_OS);
		config_add_raw(&config, fixed, EVTSEL_OS);
		if (!measure_clean(t, &config, &run, &counts))
			return;
		margin = counts.values[general] / 10;
		set_config_context(t, &config, fixed);
		expect_between(t, "count", counts.values[fixed], max_u64(counts.values[general] - margin, 1),
			       counts.values[general] + margin, &intel_topdown_bound);
	}
}

static const char *require_slots(const struct pmu *pmu)
{
	REQUIRE_MET(require_fixed_counter(pmu, FIXED_SLOTS, "needs fixed counter 3, of top-down slots"));
	REQUIRE(get_event_counters(pmu, EV_CYCLES), "needs a counter of cycles");
	return NULL;
}

TEST(intel, slots, "The top-down slots per cycle are within the range of cores' issue widths",
     .requirement = require_slots, .source = "Intel SDM vol. 3, Topdown Slots", .needs_idle_sibling = true)
{
	unsigned slots = FIXED(FIXED_SLOTS), cycles = find_first_bit(get_event_counters(t->pmu, EV_CYCLES));
	struct counter_config config = make_config(t->pmu, BIT(slots), EV_SLOTS, EVTSEL_OS);
	struct workload_run run = make_switch_run(t);
	struct counts counts;

	config_add_event(&config, t->pmu, cycles, EV_CYCLES, EVTSEL_OS);
	if (!measure_clean(t, &config, &run, &counts))
		return;
	set_config_context(t, &config, slots);
	expect_between(t, "slots", counts.values[slots], max_u64(MIN_ISSUE_WIDTH * counts.values[cycles], 1),
		       MAX_ISSUE_WIDTH * counts.values[cycles], &intel_issue_width_bound);
	record_ratio(t, "slots_per_cycle", counts.values[slots], counts.values[cycles]);
}

static const char *require_metrics(const struct pmu *pmu)
{
	REQUIRE_MET(require_slots(pmu));
	REQUIRE(pmu->intel.metrics, "needs PERF_METRICS");
	return NULL;
}

struct metrics_run {
	struct pmu *pmu;
	struct workload_run run;
	u64 metrics; /* value of PERF_METRICS after the run */
};

/*
 * Executes the metrics_run `context`. The slots counter and PERF_METRICS start from 0, as the SDM requires.
 */
static bool measure_metrics(struct disturbance_detector *detector, void *context)
{
	struct metrics_run *measurement = context;
	struct pmu *pmu = measurement->pmu;
	struct counter_config config = make_config(pmu, BIT(FIXED(FIXED_SLOTS)), EV_SLOTS, EVTSEL_OS);
	struct window window;

	detector_init(detector, pmu, &config, 0);
	window_prepare(&window, pmu, &config);
	window.open[0].value |= GLOBAL_METRICS;
	counter_write(pmu, FIXED(FIXED_SLOTS), 0);
	wrmsr(MSR_PERF_METRICS, 0);
	run_workload_in_window(&measurement->run, &window);
	measurement->metrics = rdpmc(RDPMC_METRICS);
	return true;
}

static void expect_metric_fractions(struct test *t, u64 metrics)
{
	u64 retiring = FIELD_GET(METRICS_RETIRING, metrics);
	u64 bad_speculation = FIELD_GET(METRICS_BAD_SPECULATION, metrics);
	u64 frontend = FIELD_GET(METRICS_FRONTEND_BOUND, metrics);
	u64 backend = FIELD_GET(METRICS_BACKEND_BOUND, metrics);

	set_check_context(t, "msr=0x%x", MSR_PERF_METRICS);
	add_failure_detail(t, "read=0x%lx", metrics);
	expect_between(t, "sum", retiring + bad_speculation + frontend + backend,
		       METRICS_WHOLE - METRICS_ROUNDING, METRICS_WHOLE + METRICS_ROUNDING,
		       &intel_metrics_sum_bound);
	expect_nonzero(t, "least_share", min_u64(retiring, bad_speculation));
	record_ratio(t, "retiring", retiring, METRICS_WHOLE);
	record_ratio(t, "bad_speculation", bad_speculation, METRICS_WHOLE);
	record_ratio(t, "frontend_bound", frontend, METRICS_WHOLE);
	record_ratio(t, "backend_bound", backend, METRICS_WHOLE);
}

/*
 * The second workload mispredicts only its loop exit. It is too short to dilute the first workload's bad
 * speculation fraction if clearing PERF_METRICS has no effect.
 */
TEST(intel, metrics,
     "The four top-down fractions sum to 100%, and mispredictions show as bad speculation until cleared",
     .requirement = require_metrics, .source = "Intel SDM vol. 3, Performance Metrics",
     .needs_idle_sibling = true)
{
	struct metrics_run random = { t->pmu, .run = make_switch_run(t) };
	struct metrics_run cleared = { t->pmu,
				       .run = { &chain_workload, .iterations = random.run.iterations / 8 } };

	if (run_until_clean(t, measure_metrics, &random) && run_until_clean(t, measure_metrics, &cleared)) {
		expect_metric_fractions(t, random.metrics);
		add_failure_detail(t, "read_once_cleared=0x%lx", cleared.metrics);
		expect_at_most(t, "bad_once_cleared", FIELD_GET(METRICS_BAD_SPECULATION, cleared.metrics),
			       FIELD_GET(METRICS_BAD_SPECULATION, random.metrics) / 2,
			       &intel_metrics_cleared_bound);
	}
	wrmsr(MSR_PERF_METRICS, 0);
}
