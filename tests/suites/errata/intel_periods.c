/* Tests of INST_RETIRED.PREC_DIST errata under PEBS, with periods that are short or not a multiple of 64. */
#include "measure/progress.h"
#include "suites/pebs/collect.h"
#include "workloads/workloads.h"

#define RECORDS 100
ESTIMATED_BOUND(prec_dist_records, 500,
		"At least 50 records in 200 or more periods: the PEBS assist's latency is assumed to lose "
		"fewer than 3 periods in 4");

#define HSD11_SOURCE "Intel specification updates, HSD11 and BDM11"
#define BDM55_SOURCE "Intel specification update, BDM55"

struct record_stats {
	u64 records;
	u64 early; /* records less than one period after the previous record */
};

/*
 * Samples at `period` and updates `stats`. The PEBS assist has latency, so missing records are not a symptom
 * at a short period, but an early record is never permitted. Returns false if the collection failed.
 */
static bool sample_instructions(struct test *t, u64 period, struct record_stats *stats)
{
	u64 instructions_per_iteration = countdown_workload.events_per_iteration[EV_INSTRUCTIONS];
	struct pebs_run_config config = {
		.counter = find_first_bit(get_precise_counters(t->pmu, EV_INSTRUCTIONS)),
		.event = EV_INSTRUCTIONS,
		.workload = &countdown_workload,
		.iterations = RECORDS * period / instructions_per_iteration,
		.period = period,
	};
	const struct pebs_records *result = collect_records(t, &config);

	if (!result)
		return false;
	stats->records += result->records;
	for (u64 i = 1; i < result->records; i++) {
		u64 iterations = result->samples[i - 1].gprs.rdi - result->samples[i].gprs.rdi;

		stats->early += (iterations + 2) * instructions_per_iteration < period;
	}
	test_free_from(t, result);
	return true;
}

static bool sweep_periods(struct test *t, u64 first, u64 last, u64 step, struct record_stats *stats)
{
	do {
		report_progress();
		for (u64 period = first; period <= last; period += step)
			if (!sample_instructions(t, period, stats))
				return false;
	} while (has_time_budget(t, 2500));
	set_check_context(t, "periods=%lu..%lu", first, last);
	return true;
}

static void expect_period_erratum(struct test *t, enum erratum_id id, u64 first, u64 last, u64 step)
{
	struct record_stats stats = { 0 };

	if (sweep_periods(t, first, last, step, &stats))
		expect_erratum(t, id, stats.early, stats.records, "records");
}

static void expect_no_early_records(struct test *t, u64 first, u64 last, u64 step)
{
	struct record_stats stats = { 0 };

	if (!sweep_periods(t, first, last, step, &stats))
		return;
	expect_at_least(t, "records", stats.records, RECORDS / 2, &prec_dist_records_bound);
	expect_equal(t, "early_records", stats.early, 0);
}

/* Later cores forbid short periods on their precise counters, so they cannot serve as a control. */
static const char *require_prec_dist(const struct pmu *pmu)
{
	if (!core_is_between(&pmu->cpu_info, CORE_HASWELL, CORE_SKYLAKE))
		return "needs a Haswell, Broadwell or Skylake core";
	REQUIRE_MET(require_pebs(pmu));
	REQUIRE(get_precise_counters(pmu, EV_INSTRUCTIONS), "needs counter 1");
	return NULL;
}

TEST(errata, intel_hsd11, "Precise instructions at a period under 100 give wrong records",
     .requirement = require_prec_dist, .source = HSD11_SOURCE)
{
	/* 64 is the only short period that does not trigger BDM55. */
	expect_period_erratum(t, INTEL_HSD11, 64, 64, 1);
}

TEST(errata, intel_hsd11_workaround, "Precise instructions at a period from 128 give no early record",
     .requirement = require_prec_dist, .source = HSD11_SOURCE)
{
	expect_no_early_records(t, 128, 320, 64);
}

TEST(errata, intel_bdm55, "Precise instructions give surplus records unless the period is a multiple of 64",
     .requirement = require_prec_dist, .source = BDM55_SOURCE)
{
	expect_period_erratum(t, INTEL_BDM55, 1025, 1087, select_by_effort(t, 31, 1));
}

TEST(errata, intel_bdm55_workaround, "Precise instructions at a multiple of 64 give no surplus record",
     .requirement = require_prec_dist, .source = BDM55_SOURCE)
{
	expect_no_early_records(t, 1024, 1088, 64);
}
