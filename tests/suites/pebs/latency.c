/* With load latency enabled, the core tags random loads and counts those that exceed a latency threshold. */
#include "suites/pebs/collect.h"
#include "workloads/workloads.h"

#define COUNTER	       3  /* supports load latency on every core */
#define DATA_OFFSET    24 /* not aligned to a cache line */
#define PERIOD	       20
#define LOW_THRESHOLD  32 /* cycles; less than the latency of a cache miss */
#define HIGH_THRESHOLD BITS(15, 0)

/* Intel does not document the fraction of loads that is tagged, so the run grows until it has MIN_RECORDS. */
#define MIN_RECORDS	20
#define MIN_LOADS	512
#define MAX_LOADS	BIT(21)
#define MAX_QUICK_LOADS BIT(17)

ESTIMATED_BOUND(
	pebs_tagged_loads, 400,
	"At least 20 records from 2^21 cache misses, or 2^17 at effort=quick: Intel does not document the fraction of loads that is tagged");
ESTIMATED_BOUND(
	pebs_fast_loads, 300,
	"The highest latency threshold leaves at most 1/4 of the records: few loads are assumed to take 65535 cycles");
DOCUMENTED_BOUND(
	pebs_latency_threshold,
	"A recorded latency reaches the threshold: Intel SDM vol. 3, Load Latency Performance Monitoring Facility");

/* Intel lists errata for this event before Skylake, and Golden Cove requires an auxiliary event. */
static const char *require_load_latency(const struct pmu *pmu)
{
	const struct cpu_info *cpu_info = &pmu->cpu_info;

	REQUIRE_MET(require_pebs(pmu));
	REQUIRE(core_is_between(cpu_info, CORE_SKYLAKE, CORE_LION_COVE) &&
			cpu_info->core != CORE_GOLDEN_COVE && !cpu_info->hypervisor,
		"needs bare metal with a Skylake, Ice Lake, Redwood Cove or Lion Cove core");
	REQUIRE(pmu->usable & pmu->intel.pebs_counters & BIT(COUNTER), "needs counter 3");
	return NULL;
}

/* Newer cores report instruction latency and cache latency separately. Returns the larger, in cycles. */
static u64 get_load_latency(const struct pebs_sample *sample)
{
	return max_u64(FIELD_GET(PEBS_LATENCY_INSTRUCTION, sample->memory.latency),
		       FIELD_GET(PEBS_LATENCY_CACHE, sample->memory.latency));
}

/* The fences in the loop may also be tagged, so records with another data address are ignored. */
static void expect_slow_loads(struct test *t, const struct pebs_records *result)
{
	u64 min_latency = UINT64_MAX, load_records = 0;

	for (const struct pebs_sample *sample = result->samples; sample < result->samples + result->records;
	     sample++) {
		if (sample->memory.data_address != (u64)result->data + DATA_OFFSET)
			continue;
		min_latency = min_u64(min_latency, get_load_latency(sample));
		load_records++;
	}
	if (!expect_nonzero(t, "records_of_the_load", load_records))
		return;
	expect_at_least(t, "least_latency", min_latency, LOW_THRESHOLD, &pebs_latency_threshold_bound);
	record_min(t, "least_latency", min_latency);
}

TEST(pebs, load_latency,
     "Loads that take longer than the threshold are recorded with their latency, and faster ones are not",
     .requirement = require_load_latency,
     .source = "Intel SDM vol. 3, Load Latency Performance Monitoring Facility", .needs_idle_sibling = true)
{
	struct pebs_run_config run_config = {
		.counter = COUNTER,
		.workload = &cache_miss_workload,
		.iterations = MIN_LOADS,
		.data_offset = DATA_OFFSET,
		.period = PERIOD,
		.groups = PEBS_DATA_MEMORY,
		.latency_threshold = LOW_THRESHOLD,
	};
	const struct pebs_records *result;

	while ((result = collect_records(t, &run_config)) && result->records < MIN_RECORDS &&
	       run_config.iterations < select_by_effort(t, MAX_QUICK_LOADS, MAX_LOADS)) {
		test_free_from(t, result);
		run_config.iterations *= 4;
	}
	if (!result)
		return;

	/* If even the longest run has too few records, the event has stopped counting. */
	struct symptom symptom = make_record_symptom(&run_config, result, FIELD_PEBS_RECORDS, EFFECT_DEFICIT);

	symptom.total = MIN_RECORDS;
	symptom.error = result->records < MIN_RECORDS ? symptom.total : 0;
	if (report_known_symptom(t, &symptom) ||
	    !expect_at_least(t, "records", result->records, MIN_RECORDS, &pebs_tagged_loads_bound))
		return;
	expect_slow_loads(t, result);

	/* A load can occasionally exceed HIGH_THRESHOLD, for example during a memory frequency change. */
	u64 max_records = result->records / 4;

	run_config.latency_threshold = HIGH_THRESHOLD;
	result = collect_records(t, &run_config);
	if (result)
		expect_at_most(t, "records_of_faster_loads", result->records, max_records,
			       &pebs_fast_loads_bound);
}
