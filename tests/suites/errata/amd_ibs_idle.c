/* Tests of errata 1197 and 1215, which affect IBS when a core enters CC6. */
#include "cpu/memory.h"
#include "cpu/time.h"
#include "suites/errata/amd_cc6.h"
#include "suites/ibs/stream.h"

/* This limit on the samples of one sleep prevents a short period from livelocking the CPU. */
#define MAX_SAMPLES 4096

/* This number of fetch samples is taken after each sleep. */
#define SAMPLES_AWAKE 8

/* These are the minimum periods, in cycles for op sampling and in fetches for fetch sampling. */
#define OP_PERIOD    1024
#define FETCH_PERIOD 128

ESTIMATED_BOUND(amd_1197_samples, 400,
		"8 valid fetch samples arrive after each sleep, within the workload's limit");
ESTIMATED_BOUND(amd_1197_mistranslated, 300,
		"At most 1 mistranslated fetch per 4 entries into CC6: a wrong path may cause a few");

/* Returns a random period of 1 to 5 times `min_period`, so that some samples coincide with the CC6 entry. */
static u64 get_random_period(struct test *t, u64 min_period)
{
	return min_period + test_get_random(t) % (4 * min_period / IBS_PERIOD_STEP) * IBS_PERIOD_STEP;
}

enum phase { PMU_OFF, IBS_BUSY, IBS_IDLE, PHASES };

static void spin_for_sleep_duration(const struct test *t)
{
	for (u64 deadline_us = get_time_us() + get_sleep_duration_us(t); get_time_us() < deadline_us;)
		cpu_relax();
}

/*
 * Runs one phase and returns the number of unclaimed NMIs in it. IBS is stopped only after they are counted,
 * and at a sample, so that stopping cannot race with an NMI.
 */
static u64 run_phase(struct test *t, enum phase phase, struct erratum_search *search)
{
	static const char *const names[] = { "pmu_off", "ibs_busy", "ibs_deep_idle" };
	struct ibs ibs = { .source = make_sample_source(&ibs_ops, NULL, NULL),
			   .engine = IBS_OP,
			   .period = get_random_period(t, OP_PERIOD),
			   .sample_limit = MAX_SAMPLES };
	u64 start_us = get_time_us();

	u64 cold_threshold = warm_caches(t);

	u64 unknown = nmi_get_stats()->unknown;

	if (phase != PMU_OFF)
		sample_source_start(&ibs.source, t->pmu, NULL);
	if (phase == IBS_BUSY)
		spin_for_sleep_duration(t);
	else
		request_cc6(t);
	unknown = nmi_get_stats()->unknown - unknown;

	u64 duration_us = get_time_us() - start_us;
	bool cc6 = detect_cc6_entry(t, cold_threshold);

	if (phase != PMU_OFF)
		stop_after_samples(&ibs, 1);
	search->cc6_entries += phase == IBS_IDLE && cc6;
	select_metric_row(t, "%s", names[phase]);
	record_sum(t, "unknown_nmis", unknown);
	record_sum(t, "microseconds", duration_us);
	record_sum(t, "samples", ibs.samples);
	record_sum(t, "cc6_entries", cc6);
	return unknown;
}

static const char *require_idle_op_sampling(const struct pmu *pmu)
{
	REQUIRE_MET(require_zen(pmu));
	REQUIRE_MET(require_ibs_op(pmu));
	return require_deep_idle(pmu);
}

/*
 * There are two controls: platform NMIs occur in every phase, and an IBS defect unrelated to CC6 also occurs
 * on a busy CPU.
 */
TEST(errata, amd_1215, "IBS raises no NMI without a sample when its CPU enters CC6",
     .requirement = require_idle_op_sampling,
     .source =
	     "AMD revision guide for family 17h, erratum 1215, as AMD quotes it on the Linux kernel mailing list")
{
	struct erratum_search search = { .id = AMD_1215, .budget_ms = 6000 };
	u64 unknown[PHASES] = { 0 };

	while (begin_search_round(t, &search)) {
		for (unsigned i = 0, first = test_get_random(t) % PHASES; i < PHASES; i++)
			unknown[(first + i) % PHASES] += run_phase(t, (first + i) % PHASES, &search);
		search.symptoms = unknown[IBS_IDLE];
		search.control = max_u64(unknown[PMU_OFF], unknown[IBS_BUSY]);
	}
	expect_cc6_erratum(t, &search);
}

/*
 * Statistics of the fetch samples around a sleep. Kernel code is identity-mapped, so a sample's linear and
 * physical pages must be equal.
 */
struct fetch_stats {
	u64 at_zero, completed_at_zero, dropped, accepted, mistranslated;
};

static void on_fetch_sample(struct sample_source *source, const struct sample *generic)
{
	const struct ibs_sample *sample = generic->raw;
	struct fetch_stats *stats = source->context;

	stats->at_zero += !sample->rip;
	stats->completed_at_zero += !sample->rip && (sample->ctl & IBS_FETCH_COMP);
	stats->accepted++;
	stats->mistranslated +=
		(sample->ctl & IBS_FETCH_PHY_ADDR_VALID) && (sample->rip ^ sample->physical) >= PAGE_SIZE;
}

/*
 * Samples fetches across a sleep, or on a busy CPU if `deep` is false. Returns true if the core entered CC6.
 */
static bool sample_fetches_across_sleep(struct test *t, bool deep, bool raw, struct fetch_stats *stats)
{
	struct ibs ibs = make_ibs_config(t->pmu, IBS_FETCH, get_random_period(t, FETCH_PERIOD));

	ibs.omits_workarounds = raw;
	ibs.source = make_sample_source(&ibs_ops, on_fetch_sample, stats);
	ibs.sample_limit = MAX_SAMPLES;

	u64 cold_threshold = warm_caches(t);

	sample_source_start(&ibs.source, t->pmu, NULL);
	if (deep)
		request_cc6(t);
	stop_after_samples(&ibs, SAMPLES_AWAKE);
	stats->dropped += ibs.dropped;
	return detect_cc6_entry(t, cold_threshold);
}

static const char *require_idle_fetch_sampling(const struct pmu *pmu)
{
	REQUIRE_MET(require_zen(pmu));
	REQUIRE_MET(require_ibs_fetch(pmu));
	return require_deep_idle(pmu);
}

/*
 * After CC6 has cleared its predictors, a core may speculatively fetch from address 0. Such a fetch is
 * aborted, so only completed fetches are symptoms on a CPU that does not list the erratum.
 */
static u64 count_1197_symptoms(const struct test *t, const struct fetch_stats *stats)
{
	return erratum_applies(AMD_1197, &t->pmu->cpu_info) ? stats->at_zero : stats->completed_at_zero;
}

#define SOURCE_1197 \
	"AMD revision guide for family 19h models 00h-0Fh, erratum 1197, as applied in Linux's ibs.c"

TEST(errata, amd_1197, "No completed fetch reports address 0 after CC6",
     .requirement = require_idle_fetch_sampling, .source = SOURCE_1197)
{
	struct erratum_search search = { .id = AMD_1197, .budget_ms = 3000 };
	struct fetch_stats idle = { 0 }, busy = { 0 };

	while (begin_search_round(t, &search)) {
		search.cc6_entries += sample_fetches_across_sleep(t, true, true, &idle);
		sample_fetches_across_sleep(t, false, true, &busy);
		search.symptoms = count_1197_symptoms(t, &idle);
		search.control = count_1197_symptoms(t, &busy);
	}
	record_sum(t, "at_zero_after_idle", idle.at_zero);
	record_sum(t, "at_zero_when_busy", busy.at_zero);
	expect_cc6_erratum(t, &search);
}

static const char *require_1197(const struct pmu *pmu)
{
	REQUIRE_MET(require_erratum(AMD_1197, pmu));
	return require_idle_fetch_sampling(pmu);
}

/*
 * A stale prediction may direct a fetch to a page that is not identity-mapped, so a few mismatches are
 * allowed.
 */
TEST(errata, amd_1197_workaround, "With samples at address 0 dropped, the others are valid after CC6",
     .requirement = require_1197, .source = SOURCE_1197)
{
	struct erratum_search search = { .id = AMD_1197, .budget_ms = 1500 };
	struct fetch_stats stats = { 0 };

	while (begin_search_round(t, &search))
		search.cc6_entries += sample_fetches_across_sleep(t, true, false, &stats);
	if (!check_cc6_exercised(t, &search))
		return;
	record_sum(t, "dropped", stats.dropped);
	expect_at_least(t, "samples", stats.accepted, search.rounds * SAMPLES_AWAKE, &amd_1197_samples_bound);
	expect_at_most(t, "mistranslated", stats.mistranslated, search.cc6_entries / 4,
		       &amd_1197_mistranslated_bound);
}
