/* Tests of erratum BV80, in which the event selects of counters 4 to 7 read back wrong values. */
#include "suites/common/intel.h"
#include "workloads/workloads.h"

#define BV80_SOURCE "Intel specification updates, BV80 and BV86"

#define READS_PER_SELECT 64

static const char *require_upper_counters(const struct pmu *pmu)
{
	REQUIRE_MET(require_intel_bare_metal(pmu));
	REQUIRE(pmu->usable & COUNTERS_4_TO_7, "needs more than four general counters");
	return NULL;
}

/* Returns a disabled event select that differs between counters, which reveals a read of the wrong one. */
static u64 make_distinct_select(const struct pmu *pmu, unsigned counter)
{
	return pmu->event[EV_INSTRUCTIONS].select | FIELD_PREP(EVTSEL_CMASK, counter + 1);
}

TEST(errata, intel_bv80, "The event selects of counters 4 to 7 read back wrong values",
     .requirement = require_upper_counters, .source = BV80_SOURCE)
{
	u64 reads = 0, wrong_reads = 0;

	for_each_counter(counter, t->pmu->usable & GENERAL_COUNTERS)
		counter_write_control(t->pmu, counter, make_distinct_select(t->pmu, counter));
	for_each_counter(counter, t->pmu->usable & COUNTERS_4_TO_7)
		for (unsigned i = 0; i < READS_PER_SELECT; i++, reads++)
			wrong_reads += rdmsr(t->pmu->counter[counter].control) !=
				       make_distinct_select(t->pmu, counter);
	expect_erratum(t, INTEL_BV80, wrong_reads, reads, "reads");
}

static const char *require_bv80(const struct pmu *pmu)
{
	REQUIRE(erratum_applies(INTEL_BV80, &pmu->cpu_info), "needs an Ivy Bridge core");
	return require_upper_counters(pmu);
}

TEST(errata, intel_bv80_workaround, "Counters 4 to 7 count the event that was written to their event select",
     .requirement = require_bv80, .source = BV80_SOURCE)
{
	struct counter_config config = make_config(t->pmu, COUNTERS_4_TO_7, EV_BRANCHES, EVTSEL_ALL_RINGS);

	expect_exact(
		t, "events", &config,
		&(struct workload_run){ .workload = &mixed_workload, .data = test_get_workload_data(t) });
}
