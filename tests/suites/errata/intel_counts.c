/* Tests of errata that corrupt counts: TSX on counter 3, and far transfers on Atom cores. */
#include "suites/common/intel.h"
#include "workloads/workloads.h"

#define TSX_SOURCE \
	"Intel, Performance Monitoring Impact of the TSX Memory Ordering Issue, TSX_FORCE_ABORT MSR"
#define SRF7_SOURCE "Intel specification update, SRF7"

#define TSX_COUNTER   3
#define TSX_TOLERANCE 16
ESTIMATED_BOUND(tsx_agreement, NO_GROSS_LIMIT,
		"Two counters that one MSR write enables differ by at most 16 instructions: no document "
		"says that they start in the same cycle");

#define SRF7_MAX_EXCESS_PER_RETURN 64
ESTIMATED_BOUND(srf7_excess, 400,
		"At most 64 extra instructions per far return: Intel gives no size, and that is about the "
		"micro-ops of a whole far return");
DERIVED_BOUND(errata_loop_events, "At least the events that the workload's loop retires");

extern const u8 transactions_start[], transactions_end[];

static const char *require_transactions(const struct pmu *pmu)
{
	struct cpuid features = cpuid(7, 0);
	u64 counters = get_event_counters(pmu, EV_INSTRUCTIONS);

	REQUIRE_MET(require_intel_bare_metal(pmu));
	REQUIRE(features.ebx & CPUID_7_EBX_RTM, "needs TSX's RTM");
	REQUIRE((counters & BIT(TSX_COUNTER)) && (counters & make_low_mask(TSX_COUNTER)),
		"needs counter 3 and another");
	return NULL;
}

/*
 * Returns the number of transaction windows in which counter 3 differs from a reference counter, and adds the
 * number of windows run to `*windows`.
 */
static u64 count_mismatched_windows(struct test *t, u64 *windows)
{
	static const struct workload transactions = { .start = transactions_start, .end = transactions_end };
	unsigned reference = find_first_bit(get_event_counters(t->pmu, EV_INSTRUCTIONS));
	struct counter_config config =
		make_config(t->pmu, BIT(reference) | BIT(TSX_COUNTER), EV_INSTRUCTIONS, EVTSEL_OS);
	struct workload_run run = { &transactions, 200, 0, NULL };
	u64 mismatches = 0;

	set_config_context(t, &config, TSX_COUNTER);
	do {
		for (unsigned i = 0; i < 16; i++, ++*windows) {
			struct counts counts;
			u64 reference_count;

			count_window(t->pmu, &config, &run, &counts);
			reference_count = counts.values[reference];
			expect_at_least(t, "reference_count", reference_count, run.iterations,
					&errata_loop_events_bound);
			mismatches += counts.values[TSX_COUNTER] + TSX_TOLERANCE < reference_count ||
				      counts.values[TSX_COUNTER] > reference_count + TSX_TOLERANCE;
		}
	} while (has_time_budget(t, 1000));
	return mismatches;
}

TEST(errata, intel_tsx_pmc3, "TSX transactions corrupt counter 3", .requirement = require_transactions,
     .source = TSX_SOURCE)
{
	u64 windows = 0, mismatches;

	/* The PMU reset before each test applies the workaround, so remove it. */
	if (t->pmu->intel.tsx_force_abort)
		wrmsr(MSR_TSX_FORCE_ABORT, rdmsr(MSR_TSX_FORCE_ABORT) & ~TFA_RTM_FORCE_ABORT);
	mismatches = count_mismatched_windows(t, &windows);
	expect_erratum(t, INTEL_TSX_PMC3, mismatches, windows, "windows");
}

static const char *require_force_abort(const struct pmu *pmu)
{
	REQUIRE_MET(require_transactions(pmu));
	REQUIRE(pmu->intel.tsx_force_abort, "needs microcode with TSX_FORCE_ABORT");
	return NULL;
}

TEST(errata, intel_tsx_pmc3_workaround, "With RTM_FORCE_ABORT set, counter 3 counts like the others",
     .requirement = require_force_abort, .source = TSX_SOURCE)
{
	u64 windows = 0;

	expect_equal(t, "spoiled_windows", count_mismatched_windows(t, &windows), 0);
}

/*
 * Older P-cores are excluded, because Intel's event lists tag their branch events with errata whose text
 * could not be confirmed.
 */
static const char *require_far_transfers(const struct pmu *pmu)
{
	REQUIRE_MET(require_intel_bare_metal(pmu));
	REQUIRE(core_is_between(&pmu->cpu_info, CORE_ICE_LAKE, CORE_DARKMONT),
		"needs an Atom core, or a P-core from Ice Lake on");
	REQUIRE(count_bits(pmu->usable & GENERAL_COUNTERS) >= 2, "needs two general counters");
	return NULL;
}

static struct counter_config make_retire_config(const struct pmu *pmu)
{
	struct counter_config config =
		make_config(pmu, BIT(find_first_bit(pmu->usable)), EV_INSTRUCTIONS, EVTSEL_OS);
	u64 others = get_event_counters(pmu, EV_BRANCHES) & ~config.counters;

	if (others)
		config_add_event(&config, pmu, find_last_bit(others), EV_BRANCHES, EVTSEL_OS);
	return config;
}

/* The test intel_adl069 covers the branch events, for which Intel lists more CPU models. */
TEST(errata, intel_srf7, "Far transfers add to the retired instructions of Atom cores",
     .requirement = require_far_transfers, .source = SRF7_SOURCE)
{
	struct counter_config config = make_config(t->pmu, GENERAL_COUNTERS, EV_INSTRUCTIONS, EVTSEL_OS);
	struct workload_run run = { &far_return_workload, select_by_effort(t, 500, 100000), 0, NULL };
	struct trials trials[MAX_COUNTERS] = { 0 };
	u64 excess = 0;

	count_trials(t->pmu, &config, &run, select_by_effort(t, 4, 20), trials);
	for_each_counter(counter, config.counters) {
		u64 events = run.iterations * far_return_workload.events_per_iteration[config.event[counter]];
		s64 counter_excess = trials_get_slope(&trials[counter]) - events;

		if (!check_clean_trials(t, &trials[counter]))
			return;
		set_config_context(t, &config, counter);
		expect_at_least(t, "events", trials[counter].single.min_count, events,
				&errata_loop_events_bound);
		if (counter_excess > 0 &&
		    !expect_at_most(t, "excess", counter_excess, SRF7_MAX_EXCESS_PER_RETURN * run.iterations,
				    &srf7_excess_bound))
			return;
		excess += counter_excess > 0 ? counter_excess : 0;
	}
	expect_erratum(t, INTEL_SRF7, excess, run.iterations * count_bits(config.counters), "far-returns");
}

static const char *require_atom(const struct pmu *pmu)
{
	REQUIRE(core_is_atom(&pmu->cpu_info), "needs an Atom core");
	return require_far_transfers(pmu);
}

TEST(errata, intel_srf7_workaround, "Code with only near transfers is counted exactly on Atom cores",
     .requirement = require_atom, .source = SRF7_SOURCE)
{
	struct counter_config config = make_retire_config(t->pmu);
	struct workload_run run = { &mixed_workload, 1, 0, test_get_workload_data(t) };

	expect_exact(t, "events", &config, &run);
}
