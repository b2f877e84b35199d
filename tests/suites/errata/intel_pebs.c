/* Tests of Intel's PEBS errata that have a documented trigger. intel_periods.c has those of short periods. */
#include "suites/pebs/collect.h"

#define PERIODS 32

struct symptom_counts {
	u64 symptoms, exposure;
};

typedef void count_function(const struct pebs_records *result, struct symptom_counts *counts);
/*
 * Collects the records of `run_config` in `run_count` runs, and reports what `count_symptoms` finds in them.
 */
static void search_records(struct test *t, enum erratum_id id, const struct pebs_run_config *run_config,
			   u64 run_count, count_function *count_symptoms, const char *unit)
{
	struct symptom_counts counts = { 0 };

	while (run_count--) {
		const struct pebs_records *result = collect_records(t, run_config);

		if (!result)
			return;
		count_symptoms(result, &counts);
		test_free_from(t, result);
	}
	expect_erratum(t, id, counts.symptoms, counts.exposure, unit);
}

/* These cores sample conditional branches, and record the event after the overflow. */
static const char *require_arming_delay(const struct pmu *pmu)
{
	REQUIRE(pebs_has_arming_delay(pmu), "needs a P-core from Nehalem to Skylake");
	REQUIRE_MET(require_pebs(pmu));
	REQUIRE(get_precise_counters(pmu, EV_CONDITIONAL), "needs PEBS records of conditional branches");
	return NULL;
}

static const char *require_eventing_ip(const struct pmu *pmu)
{
	REQUIRE(core_is_between(&pmu->cpu_info, CORE_BROADWELL, CORE_ICE_LAKE),
		"needs a P-core from Broadwell to Ice Lake");
	REQUIRE_MET(require_pebs(pmu));
	REQUIRE(get_precise_counters(pmu, EV_CONDITIONAL), "needs PEBS records of conditional branches");
	return NULL;
}

static const struct workload burst_workload = { .start = demux_burst, .end = demux_end };

/* Each JO of the workload is not taken, and follows a load, which cannot cause a record of a branch. */
static void count_early_ips(const struct pebs_records *result, struct symptom_counts *counts)
{
	for (const struct pebs_sample *sample = result->samples; sample < result->samples + result->records;
	     sample++) {
		if (!workload_contains(&burst_workload, sample->ip))
			continue;

		u8 opcode = *(const u8 *)sample->ip;
		bool is_early =
			opcode == OPCODE_LOAD && sample->gprs.rip == sample->ip + 2 * DEMUX_INSTRUCTION_SIZE;

		counts->symptoms += is_early;
		counts->exposure += is_early || opcode == OPCODE_JO;
	}
}

TEST(errata, intel_bdm50, "The PEBS record of a branch that is not taken has the branch as its eventing IP",
     .requirement = require_eventing_ip, .source = "Intel specification updates, BDM50 and SKL018")
{
	struct pebs_run_config run_config = make_branch_run_config(t, PERIODS);

	run_config.workload = &burst_workload;
	run_config.iterations /= DEMUX_BURST_EVENTS;
	search_records(t, INTEL_BDM50, &run_config, select_by_effort(t, 1, 100), count_early_ips, "records");
}

static void count_late_records(const struct pebs_records *result, struct symptom_counts *counts)
{
	counts->symptoms += count_outside_records(result, &signed_workload);
	/* The counter was armed if its status bit is still set, or if it wrote a record. */
	counts->exposure += (result->status & GENERAL_COUNTERS) || result->records;
}

/* The last branch of each run overflows the counter, which is therefore armed when it is disabled. */
TEST(errata, intel_hsd159, "A counter that is disabled while it is armed writes no PEBS record",
     .requirement = require_arming_delay, .source = "Intel specification updates, HSD159 and SKL104")
{
	struct pebs_run_config run_config = make_branch_run_config(t, 0);

	run_config.iterations = run_config.period;
	search_records(t, INTEL_HSD159, &run_config, select_by_effort(t, 16, 1000), count_late_records,
		       "runs");
}

static void count_full_buffer_pmis(const struct pebs_records *result, struct symptom_counts *counts)
{
	counts->symptoms += result->full_buffer_pmis != 0;
	counts->exposure += result->records != 0;
}

TEST(errata, intel_bj101, "A full PEBS buffer raises no PMI", .requirement = require_arming_delay,
     .source = "Intel specification updates, BJ101 and BV51")
{
	struct pebs_run_config run_config = make_branch_run_config(t, 4);

	run_config.capacity = 2;
	run_config.claims_full_buffer_pmis = true;
	search_records(t, INTEL_BJ101, &run_config, select_by_effort(t, 2, 20), count_full_buffer_pmis,
		       "runs");
}
