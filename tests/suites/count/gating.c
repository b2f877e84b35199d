/* Tests of the controls that gate a counter: the ring filter, the enable bit and the global control bit. */
#include "harness/measurement.h"
#include "suites/common/sources.h"
#include "workloads/workloads.h"

#define ITERATIONS 10000

TEST(count, rings, "A counter counts only in the rings that its OS and USR bits enable",
     .requirement = require_counters, .source = SOURCE_COUNTERS)
{
	static const u64 filters[] = { EVTSEL_OS, EVTSEL_USR, 0 };

	for (unsigned ring = 0; ring <= 3; ring += 3) {
		for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
			struct counter_config config =
				make_deterministic_config(t->pmu, t->pmu->usable, filters[i]);
			struct workload_run run = { .workload = &countdown_workload, .ring = ring };

			if (filters[i] & get_ring_flag(ring))
				expect_exact(t, "counted", &config, &run);
			else
				expect_exact(t, "filtered", &config, &run);
		}
	}
	set_skip_reason(t, "needs a counter for an exact event");
}

/*
 * Enables the counters in `half`, and checks that the others do not count. The others are fully programmed
 * except for their global control bit if `gate_by_global` is set, or else except for their enable bit.
 */
static void expect_half_gated(struct test *t, u64 half, bool gate_by_global)
{
	struct pmu *pmu = t->pmu;
	const struct workload_run run = { .workload = &countdown_workload, .iterations = ITERATIONS };
	struct counter_config running = make_any_event_config(pmu, half, EVTSEL_ALL_RINGS);
	struct counter_config gated = make_any_event_config(pmu, ~half, EVTSEL_ALL_RINGS);
	struct counts at_close;
	struct window window;

	pmu_reset(pmu);
	window_prepare(&window, pmu, &running);
	for_each_counter(counter, gated.counters)
		counter_write_control(pmu, counter, gated.select[counter] | (gate_by_global ? EVTSEL_EN : 0));
	if (pmu->global_ctrl && !gate_by_global)
		window.open[0].value |= gated.counters;
	run_workload_in_window(&run, &window);

	for_each_counter(counter, gated.counters) {
		set_config_context(t, &gated, counter);
		expect_equal(t, "held", counter_read(pmu, counter), 0);
	}

	/*
	 * Stop the running counters with the control under test. Closing the window cleared the global
	 * control, so a test of the enable bit opens the window again.
	 */
	if (pmu->global_ctrl && !gate_by_global)
		for_each_counter(counter, running.counters)
			counter_write_control(pmu, counter, running.select[counter]);
	for_each_counter(counter, running.counters)
		at_close.values[counter] = counter_read(pmu, counter);
	run_workload_in_window(&run, pmu->global_ctrl && !gate_by_global ? &window : NULL);

	for_each_counter(counter, running.counters) {
		set_config_context(t, &running, counter);
		expect_nonzero(t, "ran", at_close.values[counter]);
		expect_equal(t, "stopped", counter_read(pmu, counter), at_close.values[counter]);
	}
}

TEST(count, enable, "A counter runs only while its enable bit is set", .requirement = require_counters,
     .source = SOURCE_COUNTERS)
{
	expect_half_gated(t, EVEN_COUNTERS, false);
	expect_half_gated(t, ~EVEN_COUNTERS, false);
}

TEST(count, global_enable, "A counter runs only while its bit in the global control is set",
     .requirement = require_global_control, .source = SOURCE_COUNTERS)
{
	expect_half_gated(t, EVEN_COUNTERS, true);
	expect_half_gated(t, ~EVEN_COUNTERS, true);
}
