/*
 * Cycle counts are not deterministic. These tests bound them by the workload's latency and the elapsed time,
 * and compare counters that run in the same window.
 */
#include "harness/measurement.h"
#include "suites/common/sources.h"
#include "suites/count/bounds.h"
#include "workloads/workloads.h"

#define MAX_TURBO_RATIO 16
ESTIMATED_BOUND(turbo_ratio, 400,
		"At most 16 cycles per TSC tick: no known CPU's maximum frequency approaches that "
		"multiple of its TSC's");

#define AGREEMENT_PER_MILLE 20
ESTIMATED_BOUND(cycle_agreement, 110,
		"Counters of one window agree within 2%: those that are enabled one at a time differ "
		"by the duration of a few MSR writes");

DERIVED_BOUND(chain_latency,
	      "At least the latency of the workload's dependency chain: a dependent instruction "
	      "takes a cycle or more");
DERIVED_BOUND(reference_rate,
	      "At most 1.1 reference cycles per TSC tick: they count the TSC's clock or a slower "
	      "one, and the TSC is read outside the window");

/*
 * Returns the iteration count that takes at least 10^6 cycles, or the value of iterations= if that is larger.
 */
static u64 get_chain_iterations(const struct test *t)
{
	return div_round_up(max_u64(t->options->iterations, 1000000), CHAIN_MIN_CYCLES);
}

struct timing {
	const struct test *test;
	const struct counter_config *config;
	struct counts counts;
	u64 ticks; /* TSC ticks elapsed around the window */
	u64 min_count, max_count;
};

static bool has_consistent_counts(const struct timing *timing)
{
	return 1000 * (timing->max_count - timing->min_count) <= AGREEMENT_PER_MILLE * timing->max_count;
}

static void measure_chain(struct timing *timing)
{
	const struct test *t = timing->test;
	const struct counter_config *config = timing->config;
	u64 start = rdtsc();

	count_window(
		t->pmu, config,
		&(struct workload_run){ .workload = &chain_workload, .iterations = get_chain_iterations(t) },
		&timing->counts);
	timing->ticks = rdtsc() - start;
	timing->min_count = UINT64_MAX;
	timing->max_count = 0;
	for_each_counter(counter, config->counters) {
		timing->min_count = min_u64(timing->min_count, timing->counts.values[counter]);
		timing->max_count = max_u64(timing->max_count, timing->counts.values[counter]);
	}
}

/*
 * An SMI between the writes that enable two counters makes their counts differ. One inside the window affects
 * all counters equally, and a long window cannot avoid it. The window is therefore excluded from `detector`'s
 * interval, and the attempt is usable if the counts are consistent.
 */
static bool measure_consistent_cycles(struct disturbance_detector *detector, void *timing)
{
	detector_stop(detector);
	measure_chain(timing);
	return has_consistent_counts(timing);
}

/* Returns the lower median of the counts of the counters in `config`. */
static u64 get_median_count(const struct counter_config *config, const struct counts *counts)
{
	u64 median = UINT64_MAX;

	for_each_counter(counter, config->counters) {
		unsigned not_above = 0;

		for_each_counter(other, config->counters)
			not_above += counts->values[other] <= counts->values[counter];
		if (2 * not_above >= count_bits(config->counters))
			median = min_u64(median, counts->values[counter]);
	}
	return median;
}

TEST(count, cycles,
     "The cycle count lies between the workload's latency and the elapsed time, and all counters agree",
     .requirement = require_counters, .source = SOURCE_ARCH_EVENT("PMCx076", "UnHalted Core Cycles"),
     .needs_idle_sibling = true)
{
	struct counter_config config = make_config(t->pmu, t->pmu->usable, EV_CYCLES, EVTSEL_ALL_RINGS);
	struct timing timing = { .test = t, .config = &config };

	skip_unless_countable(t, EV_CYCLES);

	/* If the counters disagree in every attempt, the "agreement" check reports the last one. */
	retry_until_clean(&(struct disturbance_detector){ 0 }, measure_consistent_cycles, &timing);

	u64 median = get_median_count(&config, &timing.counts), margin = median * AGREEMENT_PER_MILLE / 1000;

	if (has_consistent_counts(&timing))
		margin = max_u64(margin, timing.max_count - timing.min_count);
	for_each_counter(counter, config.counters) {
		u64 cycles = timing.counts.values[counter];

		set_config_context(t, &config, counter);
		add_failure_detail(t, "tsc_ticks=%lu", timing.ticks);
		expect_at_least(t, "cycles", cycles, get_chain_iterations(t) * CHAIN_MIN_CYCLES,
				&chain_latency_bound);
		expect_at_most(t, "cycles", cycles, MAX_TURBO_RATIO * timing.ticks, &turbo_ratio_bound);
		expect_between(t, "agreement", cycles, median - margin, median + margin,
			       &cycle_agreement_bound);
	}
	record_ratio(t, "cycles_per_iteration", median, get_chain_iterations(t));
}

/* Some CPUs count a bus clock that is 100 times slower than the TSC, so the lower bound is 1. */
TEST(count, ref_cycles, "Reference cycles advance, and no faster than the TSC",
     .requirement = require_counters, .source = SOURCE_ARCH_EVENT("PMCx120", "UnHalted Reference Cycles"),
     .needs_idle_sibling = true)
{
	struct counter_config config = make_config(t->pmu, t->pmu->usable, EV_REF_CYCLES, EVTSEL_ALL_RINGS);
	struct timing timing = { .test = t, .config = &config };

	skip_unless_countable(t, EV_REF_CYCLES);

	measure_chain(&timing);
	for_each_counter(counter, config.counters) {
		set_config_context(t, &config, counter);
		add_failure_detail(t, "tsc_ticks=%lu", timing.ticks);
		/* A hypervisor may scale down the guest's TSC. */
		if (t->pmu->cpu_info.hypervisor)
			expect_between(t, "cycles", timing.counts.values[counter], 1,
				       MAX_TURBO_RATIO * timing.ticks, &turbo_ratio_bound);
		else
			expect_between(t, "cycles", timing.counts.values[counter], 1,
				       timing.ticks + timing.ticks / 10, &reference_rate_bound);
	}
	record_ratio(t, "cycles_per_tsc_tick", timing.max_count, timing.ticks);
}
