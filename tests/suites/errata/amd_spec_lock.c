/*
 * Tests of SpecLockMap: when the work after a speculative lock is rolled back, its retire events remain
 * counted.
 */
#include "cpu/msr.h"
#include "cpu/paging.h"
#include "harness/measurement.h"
#include "suites/errata/amd.h"
#include "workloads/retire.h"

#define LOCKS 400 /* locked instructions per window */

/*
 * These bound the pairs of windows with and without locks. The maximum applies while the difference between
 * the two is not statistically significant.
 */
#define MIN_PAIRS 64
#define MAX_PAIRS 1024

#define MAX_EXCESS_PER_LOCK 1024

/* Every Zen generation so far has this event, so the test assumes that future ones do too. */
#define AMD_EVENT_CONDITIONAL 0x0d1

DERIVED_BOUND(spec_lock_branches, "At least 1 conditional branch per iteration of the workload");
ESTIMATED_BOUND(spec_lock_excess, 200,
		"At most 1,024 extra events per lock: a rollback repeats at most one retire queue of "
		"work");
DERIVED_BOUND(spec_lock_windows,
	      "No more windows with an excess with locks than without, plus 6 or more standard "
	      "deviations");

/* Each group of 4 CPUs contends for its own cache line, so the run time does not grow with the CPU count. */
static u8 *contended_lines;

static void prepare_lines(void)
{
	size_t size = align_up(get_cpu_count() * CACHE_LINE, PAGE_SIZE);

	if (!contended_lines)
		contended_lines =
			paging_map_alias(memory_alloc(size, PAGE_SIZE), size, PAGE_USER | PAGE_WRITE);
}

/* Counts of windows with an excess of conditional branches. The loop's branch is the only one in ring 3. */
struct lock_windows {
	u64 pairs, locked_over, plain_over;
	u64 max_locked_excess; /* largest excess in one window */
};

/*
 * Returns the excess of conditional branches in one window. Clears `*clean` if no undisturbed window was
 * obtained, and measures nothing if it is already clear.
 */
static u64 measure_excess(struct test *t, const struct workload *workload, bool *clean)
{
	const struct workload_run run = { workload, LOCKS, .ring = 3,
					  .data = contended_lines + t->cpu->index / 4 * CACHE_LINE };
	unsigned counter = find_first_bit(t->pmu->usable);
	struct counter_config config = { 0 };
	struct counts counts;

	config_add_raw(&config, counter, AMD_EVENT(AMD_EVENT_CONDITIONAL, 0) | EVTSEL_USR);
	*clean = *clean && measure_clean(t, &config, &run, &counts);
	if (*clean && counts.values[counter] < run.iterations) {
		set_config_context(t, &config, counter);
		expect_at_least(t, "count", counts.values[counter], run.iterations,
				&spec_lock_branches_bound);
		clear_check_context(t);
	}
	return *clean ? counts.values[counter] - min_u64(counts.values[counter], run.iterations) : 0;
}

static struct lock_windows measure_lock_windows(struct test *t, u64 budget_ms)
{
	struct lock_windows stats = { 0 };
	bool clean = true;

	while (clean &&
	       (stats.pairs < (is_excess_undecided(t, stats.locked_over, stats.plain_over) ? MAX_PAIRS
											   : MIN_PAIRS) ||
		has_time_budget(t, budget_ms))) {
		u64 excess = measure_excess(t, &locked_add_workload, &clean);

		stats.locked_over += excess != 0;
		stats.max_locked_excess = max_u64(stats.max_locked_excess, excess);
		stats.plain_over += measure_excess(t, &plain_add_workload, &clean) != 0;
		stats.pairs += clean;
	}
	record_sum(t, "windows", stats.pairs);
	record_sum(t, "over_with_locks", stats.locked_over);
	record_sum(t, "over_without", stats.plain_over);
	return stats;
}

static bool is_lock_map_disabled(void)
{
	u64 config;

	return rdmsr_safe(MSR_AMD_LS_CFG, &config) && (config & LS_CFG_SPEC_LOCK_MAP_DIS);
}

#define SOURCE_LOCK_MAP "the rr debugger's notes on Zen, and its issue 2034"

TEST(errata, amd_spec_lock_map, "Locked instructions do not make retire events overcount",
     .requirement = require_zen, .source = SOURCE_LOCK_MAP, .prepare = prepare_lines)
{
	struct lock_windows stats = measure_lock_windows(t, 1500);
	u64 symptoms = count_attributable_symptoms(t, AMD_SPEC_LOCK_MAP, stats.locked_over, stats.plain_over);

	record_mean(t, "ls_cfg_bit_54", is_lock_map_disabled());

	if (symptoms && erratum_applies(AMD_SPEC_LOCK_MAP, &t->pmu->cpu_info) &&
	    !expect_at_most(t, "excess", stats.max_locked_excess, LOCKS * MAX_EXCESS_PER_LOCK,
			    &spec_lock_excess_bound))
		return;

	/* If the firmware has applied the workaround, the erratum cannot explain a symptom. */
	if (is_lock_map_disabled() && is_significant_excess(t, stats.locked_over, stats.plain_over))
		expect_equal(t, "erratum", symptoms, 0);
	else if (symptoms && t->pmu->cpu_info.core == CORE_UNKNOWN)
		skip_test(
			t,
			"needs a known core for a verdict; locks cause overcounts here, as on every known Zen core");
	else
		expect_erratum(t, AMD_SPEC_LOCK_MAP, is_lock_map_disabled() ? 0 : symptoms, stats.pairs,
			       "windows");
}

static const char *require_lock_map(const struct pmu *pmu)
{
	return require_erratum(AMD_SPEC_LOCK_MAP, pmu);
}

/* The threads of a core share LS_CFG, so only one of them runs this test at a time. */
TEST(errata, amd_spec_lock_map_workaround, "With bit 54 of LS_CFG set, locks add nothing to retire events",
     .requirement = require_lock_map, .source = SOURCE_LOCK_MAP, .prepare = prepare_lines,
     .needs_idle_sibling = true)
{
	bool must_set_bit = !is_lock_map_disabled();
	u64 config = 0;

	if (must_set_bit && !t->options->intrusive)
		skip_test(t, "needs intrusive=yes, since LS_CFG is undocumented");
	if (must_set_bit &&
	    (!rdmsr_safe(MSR_AMD_LS_CFG, &config) ||
	     !wrmsr_safe(MSR_AMD_LS_CFG, config | LS_CFG_SPEC_LOCK_MAP_DIS) || !is_lock_map_disabled()))
		skip_test(t, "needs bit 54 of LS_CFG, which this CPU does not store");

	struct lock_windows stats = measure_lock_windows(t, 1000);

	if (must_set_bit)
		wrmsr(MSR_AMD_LS_CFG, config);
	if (stats.pairs)
		expect_at_most(t, "over_with_locks", stats.locked_over,
			       stats.plain_over +
				       get_statistical_margin(t, stats.locked_over + stats.plain_over),
			       &spec_lock_windows_bound);
}
