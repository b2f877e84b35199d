/* These functions give tests their common requirements, time budgets and random numbers. */
#include "harness/test.h"

#include "cpu/time.h"
#include "lib/number.h"

/*
 * A normally distributed value exceeds this number of standard deviations with a probability of about 10^-9.
 * get_statistical_margin() adds one for every four doublings of the number of samples.
 */
#define SIGMAS 6

const char *require_counters(const struct pmu *pmu)
{
	REQUIRE(!pmu->absent_reason, "needs a PMU");
	REQUIRE(pmu->usable || !pmu->firmware_counters,
		"needs a counter that firmware does not use, or intrusive=yes");
	REQUIRE(pmu->usable, "needs a counter whose registers work");
	return NULL;
}

const char *require_global_control(const struct pmu *pmu)
{
	REQUIRE(pmu->absent_reason || pmu->global_ctrl,
		"needs global control and status: AMD PerfMonV2 or Intel version 2");
	return require_counters(pmu);
}

const char *require_counter_pairs(const struct pmu *pmu)
{
	REQUIRE_MET(require_counters(pmu));
	REQUIRE(pmu->merge_select && pmu->event[EV_FLOPS].counters,
		"needs the merged pairs of a known Zen core");
	REQUIRE(!pmu->cpu_info.hypervisor, "needs bare metal: a hypervisor may remap counters");
	REQUIRE(get_usable_pairs(pmu), "needs a pair of counters that firmware does not use");
	return NULL;
}

void skip_unless_countable(struct test *t, enum event_id event)
{
	if (!get_event_counters(t->pmu, event))
		skip_test(t, "needs a counter for %s, which this core does not list or firmware uses",
			  event_get_name(event));
}

bool has_time_budget(const struct test *t, u64 budget_ms)
{
	return t->options->effort == EFFORT_FULL && get_time_us() - t->started_us < budget_ms * US_PER_MS;
}

/* The generator is SplitMix64. */
u64 test_get_random(struct test *t)
{
	u64 value = t->random_state += GOLDEN_RATIO;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

u64 get_statistical_margin(const struct test *t, u64 variance)
{
	unsigned doublings = find_last_bit(t->round * get_cpu_count());

	return (SIGMAS + doublings / 4) * (int_sqrt(variance) + 1);
}
