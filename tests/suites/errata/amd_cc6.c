#include "suites/errata/amd_cc6.h"

#include "cpu/time.h"
#include "harness/measurement.h"
#include "workloads/marked.h"

/*
 * This event counts L2 misses of code and data. Linux uses the encoding for every Zen, including future ones.
 */
#define ZEN_L2_MISSES AMD_EVENT(0x064, 0x09)

/*
 * indexed_loads and its data occupy 21 cache lines, but prefetchers hide some of their misses. The number of
 * misses that shows a cold cache is therefore calibrated with CLFLUSH, within these limits.
 */
#define MIN_COLD_THRESHOLD 2
#define MAX_COLD_THRESHOLD 4

#define NO_CC6 "no sleep was observed to enter CC6; enable C-states, and select both threads"

#define MIN_ROUNDS 24

/*
 * A search continues for up to this number of rounds while its symptoms exceed the control insignificantly.
 */
#define MAX_ROUNDS 400

ESTIMATED_BOUND(cc6_cold_misses, NO_GROSS_LIMIT,
		"2 to 4 L2 misses on 21 lines after a sleep, or half as many as after CLFLUSH, show that "
		"the core entered CC6: without them the sleep is no exposure");

/* The firmware configures how long a core idles before it flushes its caches. */
u64 get_sleep_duration_us(const struct test *t)
{
	return select_by_effort(t, 200, 3000);
}

void request_cc6(const struct test *t)
{
	cpu_deep_sleep_us(get_sleep_duration_us(t));
}

static u64 measure_l2_misses(struct test *t)
{
	const struct workload_run run = { &indexed_loads_workload, .iterations = 1, .ring = 3,
					  .data = test_get_workload_data(t) };
	unsigned counter = find_last_bit(t->pmu->usable);
	struct counter_config config = { 0 };
	struct counts counts;

	config_add_raw(&config, counter, ZEN_L2_MISSES | EVTSEL_USR);
	count_window(t->pmu, &config, &run, &counts);
	return counts.values[counter];
}

static void flush_range(const u8 *start, size_t size)
{
	for (size_t offset = 0; offset < size; offset += CACHE_LINE)
		clflush(start + offset);
}

u64 warm_caches(struct test *t)
{
	const struct workload *workload = &indexed_loads_workload;

	flush_range(workload->start, workload->end - workload->start);
	flush_range(test_get_workload_data(t), INDEXED_LOADS * sizeof(u32));
	mfence();
	return min_u64(max_u64(measure_l2_misses(t) / 2, MIN_COLD_THRESHOLD), MAX_COLD_THRESHOLD);
}

bool detect_cc6_entry(struct test *t, u64 cold_threshold)
{
	return measure_l2_misses(t) >= cold_threshold;
}

const char *require_deep_idle(const struct pmu *pmu)
{
	REQUIRE_MET(require_zen(pmu));
	REQUIRE(cpu_get_deep_sleep_method(), "needs C-states, which the firmware has turned off");
	return NULL;
}

bool begin_search_round(struct test *t, struct erratum_search *search)
{
	bool is_undecided = is_excess_undecided(t, search->symptoms, search->control) &&
			    !count_attributable_symptoms(t, search->id, search->symptoms, search->control);

	if (search->rounds >= (is_undecided ? MAX_ROUNDS : MIN_ROUNDS) &&
	    !has_time_budget(t, search->budget_ms))
		return false;
	report_progress();
	search->rounds++;
	return true;
}

/* A symptom proves that CC6 was entered, even if detect_cc6_entry() missed the entry. */
void expect_cc6_erratum(struct test *t, const struct erratum_search *search)
{
	u64 symptoms = count_attributable_symptoms(t, search->id, search->symptoms, search->control);

	if (symptoms || search->cc6_entries)
		expect_erratum(t, search->id, symptoms, max_u64(search->cc6_entries, symptoms),
			       "cc6_entries");
	else
		mark_erratum_not_exercised(t, search->id, NO_CC6);
}

bool check_cc6_exercised(struct test *t, const struct erratum_search *search)
{
	if (!search->cc6_entries)
		mark_erratum_not_exercised(t, search->id, NO_CC6);
	return search->cc6_entries;
}
