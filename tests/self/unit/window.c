/* This test checks the order in which a window starts and stops counters without a global control. */
#include "case.h"

#include "pmu/window.h"

static void ignore_select(struct pmu *pmu, unsigned counter, u64 select)
{
	(void)pmu, (void)counter, (void)select;
}

/*
 * In any other order, an SMI between two writes could add to a counter without being detected by the SMI
 * counter.
 */
CASE(starts_smi_counter_first_then_descending_counters)
{
	static const struct pmu_driver driver = { .write_control = ignore_select };
	static const unsigned order[] = { 0, 5, 4, 1 };
	struct pmu pmu = { .driver = &driver };
	struct counter_config config = { 0 };
	struct window window;

	for (unsigned counter = 0; counter < AMD_CORE_COUNTERS; counter++)
		pmu.counter[counter].control = MSR_AMD_PERF_CTL(counter);
	for_each_counter(counter, BIT(1) | BITS(5, 4))
		config_add_event(&config, &pmu, counter, EV_INSTRUCTIONS, EVTSEL_USR);
	config_add_smi_counter(&config, &pmu, 0, EV_SMIS);
	window_prepare(&window, &pmu, &config);

	assert_int_equal(window.write_count, ARRAY_SIZE(order));
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		const struct msr_write *open = &window.open[i],
				       *close = &window.close[window.write_count - 1 - i];

		assert_int_equal(open->msr, MSR_AMD_PERF_CTL(order[i]));
		assert_int_equal(close->msr, open->msr);
		assert_int_equal(open->value ^ close->value, EVTSEL_EN);
	}
}
