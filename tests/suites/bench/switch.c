/*
 * Benchmarks switch (rand() % 20). No branch predictor can predict the next case, so about 19 of 20
 * iterations mispredict. A published Zen 3 run had 950,410,251 misses in 10^9 iterations.
 */
#include "harness/measurement.h"
#include "lib/number.h"
#include "suites/common/count_symptom.h"
#include "suites/common/sources.h"
#include "workloads/workloads.h"

#define SOURCE_BRANCH_EVENTS \
	SOURCE_ARCH_EVENT("PMCx0C2 and PMCx0C3", "Branch Instruction Retired and Branch Misses Retired")

/* This limit keeps windows short enough that SMIs and errata affect few of them. */
#define MAX_WINDOW_ITERATIONS 10000
#define ATTEMPTS	      4

/* This bounds the mispredictions that the call, the return and the loop exit add to each window. */
#define WINDOW_MISSES 16

DERIVED_BOUND(random_mispredicts,
	      "At least 19 mispredictions per 20 random cases, less 6 or more standard deviations: "
	      "no predictor can do better");
ESTIMATED_BOUND(extra_mispredicts, 150,
		"At most 1.25 mispredictions per random case and 16 per window: the loop's other "
		"branches are predictable");
ESTIMATED_BOUND(constant_mispredicts, 1000,
		"At most 1 misprediction per 20 constant cases and 16 per window: any predictor "
		"learns a constant target");

struct totals {
	u64 iterations, branches, misses, windows;
};

struct bench {
	u64 counters;
	struct workload_run run;
	struct totals all, by_miss_counter[FIXED(0)];
};

static unsigned get_next_counter(u64 counters, unsigned counter)
{
	u64 higher = counters & ~make_low_mask(counter + 1);

	return find_first_bit(higher ? higher : counters);
}

static void add_window_totals(struct totals *totals, u64 iterations, u64 branches, u64 misses)
{
	totals->iterations += iterations;
	totals->branches += branches;
	totals->misses += misses;
	totals->windows++;
}

/*
 * Counts mispredictions on `miss_counter` and branches on the next counter, and adds both to `bench`. A
 * window with an excess of branches is repeated. Returns false if the test is inconclusive.
 */
static bool run_window(struct test *t, struct bench *bench, unsigned miss_counter, u64 iterations)
{
	unsigned branch_counter = get_next_counter(bench->counters, miss_counter);
	struct counter_config config =
		make_config(t->pmu, BIT(miss_counter), EV_MISPREDICTS, EVTSEL_ALL_RINGS);
	u64 branches_per_iteration = bench->run.workload->events_per_iteration[EV_BRANCHES],
	    overhead = UINT64_MAX, counted = 0;
	struct counts counts;

	config_add_event(&config, t->pmu, branch_counter, EV_BRANCHES, EVTSEL_ALL_RINGS);
	for (int attempt = 0; attempt < ATTEMPTS && counted != iterations * branches_per_iteration;
	     attempt++) {
		bench->run.iterations = 1;
		if (!measure_clean(t, &config, &bench->run, &counts))
			return false;
		overhead = min_u64(overhead,
				   counts.values[branch_counter] -
					   min_u64(branches_per_iteration, counts.values[branch_counter]));

		bench->run.iterations = iterations;
		if (!measure_clean(t, &config, &bench->run, &counts))
			return false;
		counted = counts.values[branch_counter] - overhead;
		if (counted < iterations * branches_per_iteration)
			break;
	}
	add_window_totals(&bench->all, iterations, counted, counts.values[miss_counter]);
	add_window_totals(&bench->by_miss_counter[miss_counter], iterations, counted,
			  counts.values[miss_counter]);
	return true;
}

static bool run_benchmark(struct test *t, struct bench *bench, const struct workload *workload,
			  u64 iterations)
{
	*bench = (struct bench){ .counters = get_event_counters(t->pmu, EV_MISPREDICTS) &
					     get_event_counters(t->pmu, EV_BRANCHES),
				 .run = { .workload = workload, .data = test_get_workload_data(t) } };
	if (count_bits(bench->counters) < 2)
		skip_test(t, "needs two counters for branches and their misses");

	u64 per_window =
		min_u64(div_round_up(iterations, count_bits(bench->counters)), MAX_WINDOW_ITERATIONS);
	unsigned counter = find_first_bit(bench->counters);

	*(u64 *)bench->run.data = test_get_random(t) | 1;
	for (; bench->all.iterations < iterations; counter = get_next_counter(bench->counters, counter))
		if (!run_window(t, bench, counter, min_u64(per_window, iterations - bench->all.iterations)))
			return false;
	return true;
}

static u64 get_iterations(const struct test *t)
{
	return t->options->iterations ? t->options->iterations : select_by_effort(t, 340000, 340000000);
}

static void check_branches(struct test *t, const struct bench *bench)
{
	const struct totals *all = &bench->all;
	u64 expected = all->iterations * bench->run.workload->events_per_iteration[EV_BRANCHES];

	record_mean(t, "iterations", all->iterations);
	record_mean(t, "branches", all->branches);
	record_mean(t, "misses", all->misses);
	record_ratio(t, "misses_per_iteration", all->misses, all->iterations);

	/* On a mismatch, expect_exact() identifies the counter and determines whether it is defective. */
	if (all->branches == expected) {
		expect_equal(t, "branches", all->branches, expected);
	} else {
		struct counter_config config =
			make_config(t->pmu, bench->counters, EV_BRANCHES, EVTSEL_ALL_RINGS);

		expect_exact(t, "branches", &config, &bench->run);
	}
}

/* Returns the statistical lower bound on the mispredictions of uniformly random cases in `iterations`. */
static u64 get_min_misses(const struct test *t, u64 iterations)
{
	u64 mean = mul_div_u64(iterations, SWITCH_CASES - 1, SWITCH_CASES);

	return mean - min_u64(mean, get_statistical_margin(t, mean / SWITCH_CASES));
}

static void expect_misses(struct test *t, const char *check, unsigned counter, const struct totals *totals,
			  u64 min, u64 max, const struct bound *bound)
{
	u64 select = t->pmu->event[EV_MISPREDICTS].select | EVTSEL_ALL_RINGS;

	if (!report_known_count(t, select, BIT(counter), totals->misses, min, max))
		expect_between(t, check, totals->misses, min, max, bound);
}

static void check_miss_bounds(struct test *t, const struct bench *bench)
{
	for_each_counter(counter, bench->counters) {
		const struct totals *totals = &bench->by_miss_counter[counter];

		if (!get_min_misses(t, totals->iterations)) {
			mark_inconclusive(
				t,
				"%lu iterations give counter %lu a lower bound of 0 misses; the bound must be at least 1",
				totals->iterations, counter);
			continue;
		}
		set_counter_context(t, counter);
		add_failure_detail(t, "iterations=%lu", totals->iterations);
		expect_misses(t, "misses", counter, totals, get_min_misses(t, totals->iterations), UINT64_MAX,
			      &random_mispredicts_bound);
		expect_misses(t, "misses", counter, totals, 0,
			      totals->iterations + totals->iterations / 4 + WINDOW_MISSES * totals->windows,
			      &extra_mispredicts_bound);
	}
}

TEST(bench, rand_switch, "A 20-way switch on a random number has exact branches, and misses 19 times in 20",
     .requirement = require_counters, .source = SOURCE_BRANCH_EVENTS, .needs_idle_sibling = true)
{
	struct bench bench;

	if (!run_benchmark(t, &bench, &rand_switch_workload, get_iterations(t)))
		return;
	check_branches(t, &bench);
	check_miss_bounds(t, &bench);
}

TEST(bench, fixed_switch, "The same switch on a constant case has almost no mispredictions",
     .requirement = require_counters, .source = SOURCE_BRANCH_EVENTS, .needs_idle_sibling = true)
{
	struct bench bench;

	/*
	 * Run the random switch first, because a counter that never increments would also report no misses.
	 */
	if (!run_benchmark(t, &bench, &rand_switch_workload, 10000))
		return;
	check_miss_bounds(t, &bench);

	if (!run_benchmark(t, &bench, &fixed_switch_workload, get_iterations(t)))
		return;
	clear_check_context(t);
	check_branches(t, &bench);
	for_each_counter(counter, bench.counters) {
		const struct totals *totals = &bench.by_miss_counter[counter];

		set_counter_context(t, counter);
		add_failure_detail(t, "iterations=%lu", totals->iterations);
		expect_misses(t, "needless_misses", counter, totals, 0,
			      totals->iterations / 20 + WINDOW_MISSES * totals->windows,
			      &constant_mispredicts_bound);
	}
}
