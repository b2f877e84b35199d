/* Tests of two errata of the overflow interrupt: 1023, and the reserved status bits of Zen 4. */
#include "pmu/sampler.h"
#include "suites/errata/amd.h"
#include "suites/overflow/overflow.h"
#include "workloads/workloads.h"

#define PERIOD 1000

/*
 * These bound the instructions between the two overflows. The overflows are either nearly simultaneous or
 * spread to well beyond the end of the first one's handler.
 */
#define NARROW_OFFSET 16
#define WIDE_OFFSET   8192

#define MIN_TRIALS 128

/* Each lost NMI costs a timeout, so the search stops after this number of losses. */
#define MAX_LOSSES 8

static const char *require_two_counters(const struct pmu *pmu)
{
	REQUIRE_MET(require_zen(pmu));
	REQUIRE(count_bits(pmu->usable) > 1, "needs two counters");
	return NULL;
}

/*
 * Runs one trial, and returns true if a counter wrapped without an NMI. A second counter runs only if
 * `use_two_counters` is set.
 */
static bool detect_lost_nmi(struct test *t, bool use_two_counters)
{
	u64 offset = test_get_random(t) % (test_get_random(t) % 4 ? WIDE_OFFSET : NARROW_OFFSET);
	unsigned first = find_first_bit(t->pmu->usable);
	unsigned second = use_two_counters ? find_first_bit(t->pmu->usable & ~BIT(first)) : first;

	const struct workload_run run = { &countdown_workload, PERIOD + offset, .ring = 3 };
	struct counter_config config =
		make_config(t->pmu, BIT(first) | BIT(second), EV_INSTRUCTIONS, EVTSEL_USR);
	struct sampler sampler = { .source = make_sample_source(&overflow_ops, NULL, NULL),
				   .one_shot = true };

	sampler.period[second] = PERIOD + offset;
	sampler.period[first] = PERIOD;
	sample_source_start(&sampler.source, t->pmu, &config);
	run_workload_in_window(&run, sampler.source.window);
	sample_source_stop(&sampler.source);
	record_sum(t, "overflows", sampler.handled_count);

	/*
	 * Check that each counter overflowed, because a counter that does not count cannot lose an interrupt.
	 */
	for_each_counter(counter, config.counters) {
		set_config_context(t, &config, counter);
		expect_that(t, "wrapped",
			    sampler.overflows[counter] || has_counted_past_zero(t->pmu, counter), "yes",
			    "no");
	}
	clear_check_context(t);
	return sampler.unhandled_counters;
}

struct loss_stats {
	u64 trials, lost;
};

static struct loss_stats count_lost_nmis(struct test *t, bool use_two_counters, u64 budget_ms)
{
	struct loss_stats stats = { 0 };

	for (; stats.lost < MAX_LOSSES && (stats.trials < MIN_TRIALS || has_time_budget(t, budget_ms));
	     stats.trials++) {
		report_progress();
		stats.lost += detect_lost_nmi(t, use_two_counters);
	}
	return stats;
}

#define SOURCE_1023 "AMD revision guide for family 17h models 00h-0Fh, erratum 1023"

TEST(errata, amd_1023, "No overflow interrupt is lost when two counters interrupt",
     .requirement = require_two_counters, .source = SOURCE_1023)
{
	struct loss_stats stats = count_lost_nmis(t, true, 1500);

	expect_erratum(t, AMD_1023, stats.lost, stats.trials, "pairs");
}

static const char *require_1023(const struct pmu *pmu)
{
	REQUIRE_MET(require_erratum(AMD_1023, pmu));
	REQUIRE(!pmu_get_reserved_counters(pmu), "needs a PMU on which the firmware runs no counter");
	return NULL;
}

/* AMD publishes no workaround. This one is inferred from the erratum's title. */
TEST(errata, amd_1023_workaround, "No overflow interrupt is lost when only one counter is enabled",
     .requirement = require_1023, .source = SOURCE_1023)
{
	expect_equal(t, "lost", count_lost_nmis(t, false, 1000).lost, 0);
}

static const char *require_perfmon_v2(const struct pmu *pmu)
{
	REQUIRE_MET(require_zen(pmu));
	REQUIRE(pmu->global_status, "needs PerfMonV2");
	return NULL;
}

struct status_stats {
	u64 reserved;
	u64 nmis, bad_nmis, bad_bits;
};

static unsigned count_reserved_bits(struct sampler *sampler, u64 status, const struct iret_frame *frame)
{
	struct status_stats *stats = sampler->source.context;

	(void)frame;
	stats->nmis++;
	stats->bad_nmis += (status & stats->reserved) != 0;
	stats->bad_bits |= status & stats->reserved;
	return 0;
}

/*
 * Samples on all counters for `budget_ms`. Returns the mask of the counters that stopped overflowing or had
 * an overflow without an NMI.
 */
static u64 sample_all_counters(struct test *t, struct status_stats *stats, u64 budget_ms)
{
	const struct workload_run run = { &countdown_workload, 100 * PERIOD, .ring = 3 };
	struct counter_config config = make_config(t->pmu, t->pmu->usable, EV_INSTRUCTIONS, EVTSEL_USR);
	struct sampler sampler = { .on_nmi = count_reserved_bits,
				   .source = make_sample_source(&overflow_ops, NULL, stats) };
	u64 unhandled = 0;

	*stats = (struct status_stats){ .reserved = ~(t->pmu->present | t->pmu->status_flags) };
	for_each_counter(counter, config.counters)
		sampler.period[counter] = PERIOD * (3 + counter) + 1;
	do {
		report_progress();
		sample_source_start(&sampler.source, t->pmu, &config);
		run_workload_in_window(&run, sampler.source.window);
		sample_source_stop(&sampler.source);
		unhandled |= sampler.unhandled_counters;

		/*
		 * The workload spans more than 20 periods. A counter that always reads as 0 appears to
		 * overflow once.
		 */
		for_each_counter(counter, config.counters)
			unhandled |= sampler.overflows[counter] > 1 ? 0 : BIT(counter);
	} while (has_time_budget(t, budget_ms));
	record_bits(t, "reserved_bits", stats->bad_bits);
	return unhandled;
}

#define SOURCE_RESERVED_STATUS "Linux commit 599522d9d2e1"

TEST(errata, amd_reserved_status, "No reserved bit of the global status is set at an overflow",
     .requirement = require_perfmon_v2, .source = SOURCE_RESERVED_STATUS)
{
	struct status_stats stats;

	sample_all_counters(t, &stats, 1500);
	add_failure_detail(t, "reserved_bits=0x%lx", stats.bad_bits);
	expect_erratum(t, AMD_RESERVED_STATUS, stats.bad_nmis, stats.nmis, "nmis");
}

static const char *require_reserved_status(const struct pmu *pmu)
{
	REQUIRE_MET(require_perfmon_v2(pmu));
	return require_erratum(AMD_RESERVED_STATUS, pmu);
}

TEST(errata, amd_reserved_status_workaround,
     "A handler that ignores reserved status bits receives every overflow",
     .requirement = require_reserved_status, .source = SOURCE_RESERVED_STATUS)
{
	struct status_stats stats;

	expect_bits(t, "unserved", sample_all_counters(t, &stats, 500), 0);
}
