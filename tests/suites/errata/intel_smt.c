/* Tests of errata that involve both threads of a core. */
#include "suites/common/intel.h"
#include "workloads/workloads.h"

#define HSD29_SOURCE  "Intel specification updates, BJ122, BV98 and HSD29"
#define HSD143_SOURCE "Intel specification update, HSD143"

#define LBR_INSERTS INTEL_EVENT(0xcc, 0x20) /* This event never occurs while the LBR is disabled. */

#define HSD29_MAX_LEAK_PER_LOAD 4
ESTIMATED_BOUND(hsd29_leak, 400,
		"At most 4 leaked events per load of the workload: barrier polling and SMI handlers run "
		"further loads");

#define HSD143_COUNTER	 FIXED(FIXED_INSTRUCTIONS)
#define HSD143_TOLERANCE 16
DOCUMENTED_BOUND(hsd143_size,
		 "An excess of at most 32 per start, and none with the workaround, to within 16 and in all "
		 "but 2 windows: Intel specification update, HSD143");
ESTIMATED_BOUND(hsd143_rate, 180,
		"An excess in at most half of the windows: HSD143 is described as intermittent");

struct leak_stats {
	u64 loads;   /* loads that this thread ran while it counted LBR_INSERTS */
	u64 leaked;  /* total count of LBR_INSERTS, which should be 0 */
	u64 counted; /* total count of the load event in the other passes */
};

/*
 * Runs loads on both threads between two barriers. This thread counts LBR_INSERTS on `counter` if `is_victim`
 * is set, and loads otherwise. Returns false if a barrier failed.
 */
static bool run_loads_with_sibling(struct test *t, const struct test *sibling, unsigned counter,
				   bool is_victim, struct leak_stats *stats)
{
	struct workload_run run = { &moves_workload, select_by_effort(t, 20000, 2000000), 0,
				    test_get_workload_data(t) };
	u64 event = is_victim ? LBR_INSERTS : t->pmu->event[EV_LOADS].select;
	bool is_synchronized;

	counter_write(t->pmu, counter, 0);
	counter_write_control(t->pmu, counter, event | EVTSEL_OS | EVTSEL_EN);
	wrmsr(MSR_PERF_GLOBAL_CTRL, make_global_ctrl(t->pmu, BIT(counter)));
	is_synchronized = sync_with_cpu(t, sibling);
	run_workload_in_window(&run, NULL);
	is_synchronized = is_synchronized && sync_with_cpu(t, sibling);
	wrmsr(MSR_PERF_GLOBAL_CTRL, make_global_ctrl(t->pmu, 0));
	counter_write_control(t->pmu, counter, 0);

	if (is_victim) {
		stats->loads += run.iterations * moves_workload.events_per_iteration[EV_LOADS];
		stats->leaked += counter_read(t->pmu, counter);
	} else {
		stats->counted += counter_read(t->pmu, counter);
	}
	return is_synchronized && sync_with_cpu(t, sibling);
}

static u64 get_shared_counters(const struct test *t, const struct test *sibling)
{
	return sibling ? get_event_counters(t->pmu, EV_LOADS) & sibling->pmu->usable : 0;
}

/*
 * Makes each thread the victim once per counter. The victim uses the same counter index as the sibling's load
 * event if `same_counter` is set, and the next one otherwise. Returns false if a barrier failed.
 */
static bool measure_leaks(struct test *t, const struct test *sibling, bool same_counter,
			  struct leak_stats *stats)
{
	u64 counters = get_shared_counters(t, sibling);

	wrmsr(MSR_DEBUGCTL, rdmsr(MSR_DEBUGCTL) & ~DEBUGCTL_LBR);
	for_each_counter(counter, counters) {
		u64 higher = counters & ~make_low_mask(counter + 1);
		unsigned victim_counter = same_counter ? counter : find_first_bit(higher ? higher : counters);
		u64 previous_total = stats->counted + stats->leaked;

		for (unsigned pass = 0; pass < 2; pass++) {
			bool is_victim = pass == (t->cpu->index < sibling->cpu->index);

			if (!run_loads_with_sibling(t, sibling, is_victim ? victim_counter : counter,
						    is_victim, stats))
				return false;
		}

		/*
		 * Check that the loads were counted somewhere. With the erratum, all of them may leak to the
		 * sibling.
		 */
		set_counter_context(t, counter);
		expect_nonzero(t, "loads", stats->counted + stats->leaked - previous_total);
		clear_check_context(t);
	}
	return true;
}

static const char *require_lbr_inserts(const struct pmu *pmu)
{
	REQUIRE(core_is_between(&pmu->cpu_info, CORE_SANDY_BRIDGE, CORE_SKYLAKE),
		"needs a core from Sandy Bridge to Skylake");
	return require_intel_bare_metal(pmu);
}

TEST(errata, intel_hsd29, "Memory events leak into the sibling thread's counter with the same index",
     .requirement = require_lbr_inserts, .source = HSD29_SOURCE)
{
	const struct test *sibling = get_sibling_test(t);
	struct leak_stats stats = { 0 };

	if (!get_shared_counters(t, sibling))
		mark_erratum_not_exercised(t, INTEL_HSD29, NO_SIBLING);
	else if (measure_leaks(t, sibling, true, &stats) &&
		 expect_at_most(t, "leaked_loads", stats.leaked, HSD29_MAX_LEAK_PER_LOAD * stats.loads,
				&hsd29_leak_bound))
		expect_erratum(t, INTEL_HSD29, stats.leaked, stats.loads, "loads");
}

TEST(errata, intel_hsd29_workaround, "Memory events leak into no other counter of the sibling thread",
     .requirement = require_lbr_inserts, .source = HSD29_SOURCE)
{
	const struct test *sibling = get_sibling_test(t);
	struct leak_stats stats = { 0 };

	if (count_bits(get_shared_counters(t, sibling)) < 2)
		skip_test(t, NO_SIBLING);
	if (measure_leaks(t, sibling, false, &stats))
		expect_equal(t, "strayed", stats.leaked, 0);
}

static const char *require_both_instruction_counters(const struct pmu *pmu)
{
	u64 counters = get_event_counters(pmu, EV_INSTRUCTIONS);

	REQUIRE_MET(require_intel_bare_metal(pmu));
	REQUIRE((counters & FIXED_COUNTERS) && (counters & GENERAL_COUNTERS), "needs fixed counter 0");
	return NULL;
}

struct start_stats {
	struct counter_config config;
	u64 windows, min_count;
	u64 excess_windows;    /* windows in which fixed counter 0 exceeds the general counter */
	u64 oversized_windows; /* windows without an SMI whose excess is larger than the erratum's */
};

/*
 * Counts `run` on both counters. With `use_workaround`, the window sets the ring bits of fixed counter 0
 * after its bit in GLOBAL_CTRL. Either way, the general counter runs whenever the fixed counter does.
 */
static void count_from_start(struct pmu *pmu, const struct counter_config *config,
			     const struct workload_run *run, bool use_workaround, struct counts *counts)
{
	struct window window;

	window_prepare(&window, pmu, config);
	if (use_workaround) {
		u64 enabled = rdmsr(pmu->fixed_ctrl);

		counter_write_control(pmu, HSD143_COUNTER, 0);
		window_append(&window, pmu->fixed_ctrl, enabled, rdmsr(pmu->fixed_ctrl));
	}
	for_each_counter(counter, config->counters)
		counter_write(pmu, counter, 0);
	run_workload_in_window(run, &window);
	for_each_counter(counter, config->counters)
		counts->values[counter] = counter_read(pmu, counter);
	window_release(pmu, config);
}

/* Starts the counters repeatedly while `sibling` does the same. Returns false if a barrier failed. */
static bool measure_starts(struct test *t, const struct test *sibling, bool use_workaround,
			   struct start_stats *stats)
{
	unsigned general = find_first_bit(get_event_counters(t->pmu, EV_INSTRUCTIONS));
	struct disturbance_detector detector;

	*stats = (struct start_stats){ .config = make_config(t->pmu, BIT(general) | BIT(HSD143_COUNTER),
							     EV_INSTRUCTIONS, EVTSEL_OS),
				       .min_count = UINT64_MAX };
	if (!sync_with_cpu_spinning(t, sibling))
		return false;
	detector_init(&detector, t->pmu, &stats->config, 0);
	do {
		report_progress();
		for (unsigned i = 0; i < 400; i++, stats->windows++) {
			struct workload_run run = { &mixed_workload, 1 + test_get_random(t) % 200, 0,
						    test_get_workload_data(t) };
			struct counts counts = { 0 };

			detector_start(&detector);
			count_from_start(t->pmu, &stats->config, &run, use_workaround, &counts);
			detector_stop(&detector);

			u64 count = counts.values[HSD143_COUNTER], reference = counts.values[general];

			stats->min_count = min_u64(stats->min_count, min_u64(count, reference));

			/* Firmware may restart the counters after an SMI, which may overcount again. */
			if (detector_has_smi(&detector))
				continue;
			stats->excess_windows += count >= reference + HSD143_TOLERANCE;
			stats->oversized_windows +=
				count > reference + errata[INTEL_HSD143].max_excess + HSD143_TOLERANCE;
		}
	} while (!use_workaround && has_time_budget(t, 10000));
	set_config_context(t, &stats->config, HSD143_COUNTER);
	return sync_with_cpu_spinning(t, sibling);
}

TEST(errata, intel_hsd143, "Fixed counter 0 intermittently overcounts by 32 while the sibling thread runs",
     .requirement = require_both_instruction_counters, .source = HSD143_SOURCE)
{
	const struct test *sibling = get_sibling_test(t);
	struct start_stats stats;

	if (!sibling)
		mark_erratum_not_exercised(t, INTEL_HSD143, NO_SIBLING);
	else if (measure_starts(t, sibling, false, &stats) && expect_nonzero(t, "count", stats.min_count) &&
		 expect_at_most(t, "oversized_windows", stats.oversized_windows, RECURRING_WINDOWS - 1,
				&hsd143_size_bound) &&
		 expect_at_most(t, "windows_with_excess", stats.excess_windows, stats.windows / 2,
				&hsd143_rate_bound))
		expect_erratum(t, INTEL_HSD143, stats.excess_windows, stats.windows, "windows");
}

static const char *require_hsd143(const struct pmu *pmu)
{
	REQUIRE(erratum_applies(INTEL_HSD143, &pmu->cpu_info), "needs a Haswell core");
	return require_both_instruction_counters(pmu);
}

TEST(errata, intel_hsd143_workaround,
     "General counters, and fixed counter 0 if its ring bits are set last, do not overcount",
     .requirement = require_hsd143, .source = HSD143_SOURCE)
{
	struct counter_config config = make_config(t->pmu, GENERAL_COUNTERS, EV_INSTRUCTIONS, EVTSEL_OS);
	struct workload_run run = { &mixed_workload, 1, 0, test_get_workload_data(t) };
	const struct test *sibling = get_sibling_test(t);
	struct start_stats stats;

	if (!sibling)
		skip_test(t, NO_SIBLING);
	if (!sync_with_cpu_spinning(t, sibling))
		return;
	expect_exact(t, "instructions", &config, &run);
	if (measure_starts(t, sibling, true, &stats) && expect_nonzero(t, "count", stats.min_count))
		expect_at_most(t, "windows_with_excess", stats.excess_windows, RECURRING_WINDOWS - 1,
			       &hsd143_size_bound);
}
