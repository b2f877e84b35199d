/* Tests AMD's merged counter pairs, which count events that can occur more than 15 times per cycle. */
#include "harness/measurement.h"
#include "workloads/workloads.h"

#define UPPER_HALF BITS(15, 0)

static void expect_carry(struct test *t, const struct counter_config *pair, unsigned even)
{
	struct pmu *pmu = t->pmu;
	u64 upper = test_get_random(t) & (UPPER_HALF >> 1);
	struct window window;

	window_prepare(&window, pmu, pair);
	counter_write(pmu, even + 1, upper);
	counter_write(pmu, even, -100);
	run_workload_in_window(&(struct workload_run){ .workload = &flops_workload, .iterations = 100 },
			       &window);

	/*
	 * Reading the even counter returns all 64 bits, but AMD does not document whether it does so after
	 * the pair is stopped. The odd counter's value is the fallback.
	 */
	u64 even_value = rdmsr(pmu->counter[even].count), odd = counter_read(pmu, even + 1);

	set_config_context(t, pair, even);
	add_failure_detail(t, "even=0x%lx odd=0x%lx", even_value, odd);
	expect_bits(t, "upper_half", even_value >> pmu->width ? even_value >> pmu->width : odd & UPPER_HALF,
		    upper + 1);
	window_release(pmu, pair);
}

TEST(count, merge, "A merged pair counts floating-point operations exactly, and is 64 bits wide",
     .requirement = require_counter_pairs,
     .source = "AMD PPR, family 17h and later, Large Increment per Cycle Events")
{
	for_each_counter(even, get_usable_pairs(t->pmu)) {
		struct counter_config pair = make_config(t->pmu, BIT(even), EV_FLOPS, EVTSEL_ALL_RINGS);

		config_add_raw(&pair, even + 1, t->pmu->merge_select);
		expect_exact(t, "flops", &pair, &(struct workload_run){ .workload = &flops_workload });
		expect_carry(t, &pair, even);
	}
}
