/* Tests of the rules that AMD documents for the PerfMonV2 status register and the counter freeze. */
#include "cpu/apic.h"
#include "cpu/msr.h"
#include "pmu/amd/regs.h"
#include "suites/overflow/overflow.h"

#define SOURCE_AMD_STATUS "AMD APM vol. 2, 13.1.1.6 and 13.2.1, Core Performance Counter Status Registers"

#define STATUS_SET_TRIALS 8
ESTIMATED_BOUND(
	amd_status_set_trials, NO_GROSS_LIMIT,
	"A write raises an NMI if one follows it in all of 8 trials: other NMIs are assumed to be rarer");

static const char *require_amd_status(const struct pmu *pmu)
{
	REQUIRE(pmu->cpu_info.architecture == ARCH_AMD, "needs AMD PerfMonV2");
	REQUIRE(!pmu->cpu_info.hypervisor, "needs the CPU's status register, which a hypervisor emulates");
	return require_global_control(pmu);
}

static const char *require_amd_freeze(const struct pmu *pmu)
{
	REQUIRE_MET(require_amd_status(pmu));
	REQUIRE(pmu->amd.lbr_freeze, "needs the counter freeze of PerfMonV2");
	return NULL;
}

TEST(overflow, amd_silent_status, "An overflow sets its status bit although INT is clear",
     .requirement = require_amd_status, .source = SOURCE_AMD_STATUS)
{
	for_each_counter(counter, get_overflow_counters(t)) {
		run_unhandled_overflow(t, counter, 0);
		set_counter_context(t, counter);
		expect_bits(t, "status", rdmsr(t->pmu->global_status) & BIT(counter), BIT(counter));
		pmu_clear_status(t->pmu);
	}
}

/* Unmasks LVTPC, and accepts one NMI until mask_pmi(). */
static void accept_one_nmi(void)
{
	nmi_expect_late(1);
	apic_write(APIC_LVTPC, LVT_NMI);
}

static void mask_pmi(void)
{
	nmi_drain();
	apic_write(APIC_LVTPC, LVT_NMI | LVT_MASKED);
}

static void set_status_bits(const struct pmu *pmu, u64 bits)
{
	wrmsr(pmu->status_set, bits);
}

/* Sets the status bit of `counter` while it runs with INT. Returns whether an NMI followed. */
static bool set_running_counter_status(struct pmu *pmu, unsigned counter)
{
	struct counter_config config =
		make_any_event_config(pmu, BIT(counter), EVTSEL_ALL_RINGS | EVTSEL_INT);
	u64 late_nmi_count = nmi_get_stats()->late;
	struct window window;

	counter_write(pmu, counter, 0);
	window_prepare(&window, pmu, &config);
	accept_one_nmi();
	window_call((u64)pmu, BIT(counter), set_status_bits, &window);
	mask_pmi();
	window_release(pmu, &config);
	return nmi_get_stats()->late != late_nmi_count;
}

TEST(overflow, amd_status_set, "Setting a counter's status bit raises no interrupt and freezes nothing",
     .requirement = require_amd_status, .source = SOURCE_AMD_STATUS)
{
	struct pmu *pmu = t->pmu;

	if (pmu->amd.lbr_freeze)
		wrmsr(MSR_DEBUGCTL, DEBUGCTL_FREEZE_LBRS_ON_PMI | DEBUGCTL_FREEZE_PERFMON_ON_PMI);
	for_each_counter(counter, get_overflow_counters(t)) {
		bool has_nmi = true;

		for (unsigned trial = 0; has_nmi && trial < STATUS_SET_TRIALS; trial++) {
			pmu_clear_status(pmu);
			has_nmi = set_running_counter_status(pmu, counter);
		}
		set_counter_context(t, counter);
		expect_that(t, "nmi", !has_nmi, "none", "delivered");
		expect_bits(t, "frozen", rdmsr(pmu->global_status) & pmu->status_flags, 0);
	}
	pmu_clear_status(pmu);
}

/* Checks that status bit 59 and the counting of `counter` agree with `is_frozen`, and clears the status. */
static void expect_freeze_state(struct test *t, unsigned counter, const char *stimulus, bool is_frozen)
{
	struct pmu *pmu = t->pmu;
	struct counter_config config = make_any_event_config(pmu, BIT(counter), EVTSEL_ALL_RINGS);
	const struct workload_run run = { &chain_workload, .iterations = SHORT_PERIOD };
	struct window window;

	set_counter_context(t, counter);
	append_check_context(t, "after=%s", stimulus);
	expect_bits(t, "frozen", rdmsr(pmu->global_status) & AMD_GLOBAL_STATUS_COUNTERS_FROZEN,
		    is_frozen ? AMD_GLOBAL_STATUS_COUNTERS_FROZEN : 0);
	counter_write(pmu, counter, 0);
	window_prepare(&window, pmu, &config);
	run_workload_in_window(&run, &window);
	window_release(pmu, &config);
	if (is_frozen)
		expect_equal(t, "count", counter_read(pmu, counter), 0);
	else
		expect_nonzero(t, "count", counter_read(pmu, counter));
	pmu_clear_status(pmu);
}

static void run_interrupting_overflow(struct test *t, unsigned counter)
{
	u64 late_nmi_count = nmi_get_stats()->late;

	accept_one_nmi();
	run_unhandled_overflow(t, counter, EVTSEL_INT);
	mask_pmi();
	record_sum(t, "nmis", nmi_get_stats()->late - late_nmi_count);
}

TEST(overflow, amd_freeze,
     "With DebugCtl[12], an overflow with INT stops the counters until bit 59 is cleared",
     .requirement = require_amd_freeze, .source = SOURCE_AMD_STATUS)
{
	u64 counters = get_overflow_counters(t);

	for_each_counter(counter, counters) {
		/* The freeze must reach a counter other than the one that overflows. */
		unsigned observed = counter == find_first_bit(counters) ? find_last_bit(counters)
									: find_first_bit(counters);

		wrmsr(MSR_DEBUGCTL, 0);
		run_interrupting_overflow(t, counter);
		expect_freeze_state(t, observed, "overflow_without_freeze_bit", false);

		wrmsr(MSR_DEBUGCTL, DEBUGCTL_FREEZE_PERFMON_ON_PMI);
		run_unhandled_overflow(t, counter, 0);
		expect_freeze_state(t, observed, "overflow_without_int", false);
		run_interrupting_overflow(t, counter);
		expect_freeze_state(t, observed, "overflow", true);
		expect_freeze_state(t, observed, "status_clear", false);

		set_status_bits(t->pmu, AMD_GLOBAL_STATUS_COUNTERS_FROZEN);
		expect_freeze_state(t, counter, "status_set", true);
	}
}
