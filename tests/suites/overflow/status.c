/* Tests of the global status register. */
#include "cpu/msr.h"
#include "suites/overflow/overflow.h"

#define SAMPLES 8

DOCUMENTED_BOUND(stale_status,
		 "A cleared status bit appears in no further NMI, or in 1 on the fixed counter of "
		 "reference cycles: Intel's perfmon lists, CPU_CLK_UNHALTED.REF_TSC");

static u64 read_counter_status(const struct pmu *pmu, u64 ignored_counters)
{
	return rdmsr(pmu->global_status) & pmu->usable & ~ignored_counters;
}

static void expect_status(struct test *t, const char *check, u64 ignored_counters, u64 expected)
{
	add_failure_detail(t, "msr=0x%x", t->pmu->global_status);
	expect_bits(t, check, read_counter_status(t->pmu, ignored_counters), expected);
}

TEST(overflow, status, "An overflow sets its own status bit, which stays set until that bit is cleared",
     .requirement = require_global_control, .source = SOURCE_OVERFLOW)
{
	const struct pmu *pmu = t->pmu;
	u64 stuck = report_stuck_status(t), counters = get_overflow_counters(t) & ~stuck, expected = 0;

	for_each_counter(counter, counters) {
		run_unhandled_overflow(t, counter, EVTSEL_INT);
		counter_write(pmu, counter, 0);
		expected |= BIT(counter);
		set_counter_context(t, counter);
		expect_status(t, "after_overflow", stuck, expected);
	}
	expected = read_counter_status(pmu, stuck);
	for_each_counter(counter, counters) {
		pmu_clear_status_bits(pmu, BIT(counter));
		expected &= ~BIT(counter);
		set_counter_context(t, counter);
		expect_status(t, "after_clear", stuck, expected);
	}
	expected = read_counter_status(pmu, stuck);
	for_each_counter(counter, pmu->status_set ? counters : 0) {
		wrmsr(pmu->status_set, BIT(counter));
		expected |= BIT(counter);
		set_counter_context(t, counter);
		expect_status(t, "after_set", stuck, expected);
	}
	pmu_clear_status(pmu);
	flush_pending_nmi();

	/* AMD CPUs ignore a write to the status register, and Intel CPUs raise #GP. */
	wrmsr_safe(pmu->global_status, counters);
	clear_check_context(t);
	expect_status(t, "after_write", stuck, 0);
}

/*
 * Takes SAMPLES overflows from counter `active`. Returns the NMI count for `active` and, for every other
 * counter, the number of NMIs in which its status bit was set.
 */
static struct counts count_status_bits(struct test *t, unsigned active)
{
	struct counter_config config = make_any_event_config(t->pmu, BIT(active), EVTSEL_ALL_RINGS);
	struct sampler sampler = { .source = make_sample_source(&overflow_ops, NULL, NULL) };
	struct counts nmi_counts = { 0 };

	for (int sample = 0; sample < SAMPLES; sample++) {
		nmi_counts.values[active] += run_single_overflow(t, &sampler, &config, SHORT_PERIOD);
		for_each_counter(counter,
				 sampler.unexpected_status & make_low_mask(MAX_COUNTERS) & t->pmu->present)
			nmi_counts.values[counter]++;
	}
	return nmi_counts;
}

TEST(overflow, inactive_status, "A stale status bit can be cleared, and none appears on a disabled counter",
     .requirement = require_global_control, .source = SOURCE_OVERFLOW)
{
	struct pmu *pmu = t->pmu;
	u64 stuck = report_stuck_status(t), counters = get_overflow_counters(t) & ~stuck;

	for_each_counter(active, counters) {
		u64 others = counters & ~BIT(active), higher = others & ~make_low_mask(active);
		u64 stale = others ? BIT(find_first_bit(higher ? higher : others)) : 0,
		    saved_unexpected_status = pmu->unexpected_status;

		/*
		 * Stopping a counter leaves its status bit set. The first NMI handler finds and clears the
		 * bit.
		 */
		for_each_counter(counter, stale)
			run_unhandled_overflow(t, counter, EVTSEL_INT);
		flush_pending_nmi();

		struct counts nmi_counts = count_status_bits(t, active);

		set_counter_context(t, active);
		expect_nonzero(t, "nmis", nmi_counts.values[active]);
		for_each_counter(counter, pmu->usable & ~BIT(active) & ~stuck) {
			u64 max_nmis = get_sticky_counters(pmu) & BIT(counter) ? 2 : 1;

			set_counter_context(t, counter);
			add_failure_detail(t, "active_counter=%lu nmis=%lu", active,
					   nmi_counts.values[active]);
			if (stale & BIT(counter))
				expect_at_most(t, "nmis_with_stale_bit", nmi_counts.values[counter], max_nmis,
					       &stale_status_bound);
			else
				expect_equal(t, "nmis_with_idle_bit", nmi_counts.values[counter], 0);

			/* This test set the stale bit deliberately, so suppress the warning about it. */
			if (stale & BIT(counter) && nmi_counts.values[counter] <= max_nmis)
				pmu->unexpected_status &= saved_unexpected_status | ~stale;
			record_sum(t, "bits_cleared", nmi_counts.values[counter]);
		}
	}
}
