/* Tests AnyThread, which counts the events of both threads of a core. Intel deprecated it in Ice Lake. */
#include "suites/common/count_symptom.h"
#include "suites/common/intel.h"
#include "workloads/workloads.h"

DERIVED_BOUND(intel_thread_instructions,
	      "At least the instructions of the loops that ran while the counter was enabled");

/* Atom cores also accept the bit, but nearly all of them have one thread, so it has no effect there. */
static const char *require_any_thread(const struct pmu *pmu)
{
	bool is_supported = pmu->intel.select_bits & EVTSEL_ANYTHREAD &&
			    core_is_between(&pmu->cpu_info, CORE_NEHALEM, CORE_SKYLAKE);

	REQUIRE_MET(require_intel_bare_metal(pmu));
	REQUIRE(is_supported, "needs AnyThread on a P-core from Nehalem to Skylake");
	REQUIRE(count_bits(get_event_counters(pmu, EV_INSTRUCTIONS) & GENERAL_COUNTERS) >= 2,
		"needs two general counters");
	return NULL;
}

/*
 * Both threads run the loop between two barriers. The instructions that they execute while waiting at a
 * barrier are also counted, so the count has no upper bound.
 */
TEST(intel, any_thread, "A counter counts the sibling thread's instructions if and only if AnyThread is set",
     .requirement = require_any_thread,
     .source = "Intel SDM vol. 3, Architectural Performance Monitoring Version 3")
{
	struct workload_run run = { &countdown_workload,
				    .iterations = select_by_effort(t, 100000, 10000000) };
	u64 instructions = run.iterations * countdown_workload.events_per_iteration[EV_INSTRUCTIONS];
	u64 counters = get_event_counters(t->pmu, EV_INSTRUCTIONS) & GENERAL_COUNTERS;
	unsigned this_thread = find_last_bit(counters), any_thread = find_first_bit(counters);
	struct counter_config config =
		make_config(t->pmu, BIT(this_thread), EV_INSTRUCTIONS, EVTSEL_ALL_RINGS);
	const struct test *sibling = get_sibling_test(t);
	struct window window;

	if (!sibling || require_any_thread(sibling->pmu))
		skip_test(t, NO_SIBLING);
	config_add_event(&config, t->pmu, any_thread, EV_INSTRUCTIONS, EVTSEL_ALL_RINGS | EVTSEL_ANYTHREAD);
	window_prepare(&window, t->pmu, &config);
	wrmsr(MSR_PERF_GLOBAL_CTRL, make_global_ctrl(t->pmu, config.counters));
	if (!sync_with_cpu(t, sibling))
		return;
	run_workload_in_window(&run, NULL);
	set_config_context(t, &config, this_thread);

	u64 count = counter_read(t->pmu, this_thread);

	if (!report_known_count(t, config.select[this_thread], BIT(this_thread), count, instructions,
				UINT64_MAX))
		expect_at_least(t, "own_instructions", count, instructions, &intel_thread_instructions_bound);
	if (!sync_with_cpu(t, sibling))
		return;
	wrmsr(MSR_PERF_GLOBAL_CTRL, make_global_ctrl(t->pmu, 0));

	set_config_context(t, &config, any_thread);
	instructions += counter_read(t->pmu, this_thread);
	count = counter_read(t->pmu, any_thread);
	if (!report_known_count(t, config.select[any_thread], BIT(any_thread), count, instructions,
				UINT64_MAX))
		expect_at_least(t, "instructions", count, instructions, &intel_thread_instructions_bound);
}
