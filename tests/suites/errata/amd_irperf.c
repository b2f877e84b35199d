/* Tests of IRPERF, the free-running instruction counter, and its errata 1054 and 1267. */
#include "harness/measurement.h"
#include "suites/errata/amd_cc6.h"
#include "workloads/retire.h"
#include "workloads/workloads.h"

/* This bounds the instructions outside the window, which only IRPERF counts. */
#define WINDOW_OVERHEAD 64

ESTIMATED_BOUND(irperf_agreement, NO_GROSS_LIMIT,
		"IRPERF is within 1/16 and 64 instructions of a counter: a larger difference counts "
		"as a symptom of erratum 1054");
ESTIMATED_BOUND(irperf_busy_mismatches, 170,
		"IRPERF mismatches in at most half of the rounds without a sleep: SMIs may cause some");

/* The instructions of one sleep or busy loop, as counted by IRPERF and by event 0C0. */
struct instruction_counts {
	u64 irperf, event;
};

static void run_sleep_or_loop(const struct test *t, bool deep)
{
	const struct workload_run run = { &countdown_workload, .iterations = 1000 };

	if (deep)
		request_cc6(t);
	else
		run_workload_in_window(&run, NULL);
}

/* Fills `counts`. Returns false if an SMI occurred, because the two counters may count SMM differently. */
static bool count_instructions_across_sleep(struct test *t, bool deep, struct instruction_counts *counts,
					    u64 *cc6_entries)
{
	unsigned counter = find_first_bit(t->pmu->usable);
	struct counter_config config = make_config(t->pmu, BIT(counter), EV_INSTRUCTIONS, EVTSEL_ALL_RINGS);
	struct disturbance_detector detector;
	struct window window;

	u64 cold_threshold = warm_caches(t);

	detector_init(&detector, t->pmu, &config, 0);
	window_prepare(&window, t->pmu, &config);
	counter_write(t->pmu, counter, 0);

	u64 before = rdmsr(MSR_AMD_IRPERF);

	window_call((u64)t, deep, run_sleep_or_loop, &window);
	counts->irperf = (rdmsr(MSR_AMD_IRPERF) - before) & t->pmu->counter[counter].mask;
	counts->event = counter_read(t->pmu, counter);
	detector_stop(&detector);
	window_release(t->pmu, &config);
	*cc6_entries += deep && detect_cc6_entry(t, cold_threshold);
	return !detector_has_smi(&detector);
}

static bool detect_irperf_mismatch(struct test *t, bool deep, u64 *cc6_entries)
{
	struct instruction_counts counts;

	if (!count_instructions_across_sleep(t, deep, &counts, cc6_entries))
		return false;

	u64 tolerance = WINDOW_OVERHEAD + counts.event / 16;

	return counts.irperf + tolerance < counts.event || counts.irperf > counts.event + tolerance;
}

static const char *require_idle_irperf(const struct pmu *pmu)
{
	REQUIRE_MET(require_deep_idle(pmu));
	REQUIRE(pmu->amd.irperf, "needs IRPERF");
	return NULL;
}

#define SOURCE_1054 "AMD revision guide for family 17h, erratum 1054, as applied in Linux's amd.c"

TEST(errata, amd_1054, "IRPERF agrees with event 0C0 through CC6", .requirement = require_idle_irperf,
     .source = SOURCE_1054)
{
	struct erratum_search search = { .id = AMD_1054, .budget_ms = 2000 };
	u64 hwcr = rdmsr(MSR_AMD_HWCR);

	wrmsr(MSR_AMD_HWCR, hwcr | HWCR_IRPERF_EN);
	while (begin_search_round(t, &search)) {
		search.symptoms += detect_irperf_mismatch(t, true, &search.cc6_entries);
		search.control += detect_irperf_mismatch(t, false, &search.cc6_entries);
	}
	wrmsr(MSR_AMD_HWCR, hwcr);

	record_sum(t, "strays_after_deep_idle", search.symptoms);
	record_sum(t, "strays_when_busy", search.control);
	if (!erratum_applies(AMD_1054, &t->pmu->cpu_info))
		expect_at_most(t, "strays_when_busy", search.control, search.rounds / 2,
			       &irperf_busy_mismatches_bound);
	expect_cc6_erratum(t, &search);
}

static const char *require_1054(const struct pmu *pmu)
{
	REQUIRE_MET(require_erratum(AMD_1054, pmu));
	return require_deep_idle(pmu);
}

/* No code runs in ring 3 during the window, so the count must not change. */
TEST(errata, amd_1054_workaround, "A counter of event 0C0 keeps its count through CC6",
     .requirement = require_1054, .source = SOURCE_1054)
{
	unsigned counter = find_first_bit(t->pmu->usable);
	struct counter_config config = make_config(t->pmu, BIT(counter), EV_INSTRUCTIONS, EVTSEL_USR);
	struct erratum_search search = { .id = AMD_1054, .budget_ms = 1000 };
	struct window window;
	u64 changed = 0;

	while (begin_search_round(t, &search)) {
		u64 count = test_get_random(t) & t->pmu->counter[counter].mask;

		u64 cold_threshold = warm_caches(t);

		window_prepare(&window, t->pmu, &config);
		counter_write(t->pmu, counter, count);
		window_call((u64)t, true, run_sleep_or_loop, &window);
		changed += counter_read(t->pmu, counter) != count;
		window_release(t->pmu, &config);
		search.cc6_entries += detect_cc6_entry(t, cold_threshold);
	}
	if (check_cc6_exercised(t, &search))
		expect_equal(t, "changed", changed, 0);
}

#define IRPERF_ITERATIONS UINT64_C(400)
#define IRPERF_TRIALS	  32
ESTIMATED_BOUND(
	amd_irperf_count, 150,
	"Within 1/64 of the instructions of a loop, in the lowest of 32 trials: AMD documents no accuracy");

/* Returns the smallest increase of IRPERF in IRPERF_TRIALS runs. An SMI or NMI can only add to it. */
static u64 measure_min_irperf(u64 iterations)
{
	u64 min_count = UINT64_MAX;
	const struct workload_run run = { &compare_branch_workload, .iterations = iterations };

	for (unsigned trial = 0; trial < IRPERF_TRIALS; trial++) {

		u64 before = rdmsr(MSR_AMD_IRPERF);

		run_workload_in_window(&run, NULL);
		min_count = min_u64(min_count, rdmsr(MSR_AMD_IRPERF) - before);
	}
	return min_count;
}

static const char *require_irperf(const struct pmu *pmu)
{
	REQUIRE_MET(require_zen(pmu));
	REQUIRE(pmu->amd.irperf && !pmu->cpu_info.hypervisor, "needs IRPERF, and no hypervisor");
	REQUIRE(!erratum_applies(AMD_1054, &pmu->cpu_info), "needs a CPU without erratum 1054");
	return NULL;
}

TEST(errata, amd_1267, "IRPERF counts each instruction once, and only while HWCR enables it",
     .requirement = require_irperf,
     .source = "AMD APM vol. 2, 13.2.1; revision guide for family 19h models 00h-0Fh, erratum 1267")
{
	u64 hwcr = rdmsr(MSR_AMD_HWCR);
	u64 expected = IRPERF_ITERATIONS * compare_branch_workload.events_per_iteration[EV_INSTRUCTIONS];

	wrmsr(MSR_AMD_HWCR, hwcr & ~HWCR_IRPERF_EN);
	expect_equal(t, "while_disabled", measure_min_irperf(1), 0);
	wrmsr(MSR_AMD_HWCR, hwcr | HWCR_IRPERF_EN);

	u64 single = measure_min_irperf(IRPERF_ITERATIONS),
	    doubled = measure_min_irperf(2 * IRPERF_ITERATIONS);
	u64 count = doubled - min_u64(doubled, single);

	wrmsr(MSR_AMD_HWCR, hwcr);
	expect_at_least(t, "count", count, expected - expected / 64, &amd_irperf_count_bound);
	expect_erratum(t, AMD_1267, count > expected + expected / 64 ? count - expected : 0, expected,
		       "instructions");
}
