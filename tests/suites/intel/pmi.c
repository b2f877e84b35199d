/* Tests the side effects of an Intel PMI: it masks LVTPC, and can freeze the counters. */
#include "cpu/apic.h"
#include "harness/erratum.h"
#include "nmi/nmi.h"
#include "suites/common/intel.h"
#include "workloads/workloads.h"

#define PERIOD	   4096
#define ITERATIONS (2 * PERIOD)

DERIVED_BOUND(intel_running_counter,
	      "A running counter counts at least one instruction per iteration of a loop that has two");

/* An NMI source that only clears the overflow bit, so the test can observe the hardware's side effects. */
struct minimal_pmi_handler {
	struct nmi_source source;
	unsigned counter;
	volatile u64 interrupts;
};

static unsigned acknowledge_overflow(struct nmi_source *source, const struct iret_frame *frame)
{
	struct minimal_pmi_handler *handler = (struct minimal_pmi_handler *)source;

	(void)frame;
	if (!(rdmsr(MSR_PERF_GLOBAL_STATUS) & BIT(handler->counter)))
		return 0;
	wrmsr(MSR_PERF_GLOBAL_STATUS_RESET, BIT(handler->counter));
	handler->interrupts++;

	/*
	 * If LVTPC is not masked yet, this NMI may have another cause, and the overflow's own NMI may still
	 * follow.
	 */
	return apic_read(APIC_LVTPC) & LVT_MASKED ? 1 : 2;
}

static void mask_lvtpc(struct nmi_source *source)
{
	(void)source;
	apic_write(APIC_LVTPC, LVT_NMI | LVT_MASKED);
}

/* Runs a short loop without writing GLOBAL_CTRL, and returns the increment of `counter`. */
static u64 run_loop(const struct pmu *pmu, unsigned counter)
{
	struct workload_run run = { &countdown_workload, ITERATIONS, 0, NULL };
	u64 before = counter_read(pmu, counter);

	run_workload_in_window(&run, NULL);
	return (counter_read(pmu, counter) - before) & pmu->counter[counter].mask;
}

/* Starts `counter`, lets it overflow once, and leaves it enabled. Returns true if an NMI arrived. */
static bool run_one_overflow(struct test *t, unsigned counter, u64 flags)
{
	struct pmu *pmu = t->pmu;
	struct minimal_pmi_handler handler = { { acknowledge_overflow, mask_lvtpc, NULL }, counter, 0 };
	u64 select = pmu->event[EV_INSTRUCTIONS].select | EVTSEL_OS | EVTSEL_EN | flags;

	set_counter_context(t, counter);
	add_failure_detail(t, "select=0x%lx debugctl=0x%lx", select, rdmsr(MSR_DEBUGCTL));
	wrmsr(MSR_PERF_GLOBAL_CTRL, make_global_ctrl(pmu, 0));
	counter_write_control(pmu, counter, select);
	counter_write(pmu, counter, -PERIOD);
	nmi_attach(&handler.source);
	apic_write(APIC_LVTPC, LVT_NMI);
	wrmsr(MSR_PERF_GLOBAL_CTRL, make_global_ctrl(pmu, BIT(counter)));
	run_loop(pmu, counter);
	if (flags & EVTSEL_INT)
		nmi_wait_for_change(&handler.interrupts, 0);
	nmi_drain();
	nmi_detach(&handler.source);
	return handler.interrupts;
}

static void stop_counter(struct pmu *pmu, unsigned counter)
{
	wrmsr(MSR_PERF_GLOBAL_CTRL, make_global_ctrl(pmu, 0));
	counter_write_control(pmu, counter, 0);
	wrmsr(MSR_PERF_GLOBAL_STATUS_RESET,
	      rdmsr(MSR_PERF_GLOBAL_STATUS) & (BIT(counter) | GLOBAL_STATUS_CTR_FRZ));
}

TEST(intel, lvt_masks_itself, "Each overflow interrupt sets the mask bit of LVTPC",
     .requirement = require_intel, .source = "Intel SDM vol. 3, Local Vector Table")
{
	skip_unless_countable(t, EV_INSTRUCTIONS);
	for_each_counter(counter, get_event_counters(t->pmu, EV_INSTRUCTIONS)) {
		if (expect_that(t, "nmi", run_one_overflow(t, counter, EVTSEL_INT), "delivered", "missing"))
			expect_bits(t, "lvtpc", apic_read(APIC_LVTPC) & LVT_MASKED, LVT_MASKED);
		stop_counter(t->pmu, counter);
	}
}

static const char *require_freeze(const struct pmu *pmu)
{
	REQUIRE_MET(require_intel_bare_metal(pmu));
	if (pmu_get_reserved_counters(pmu))
		return "needs intrusive=yes, since a freeze would stop firmware's counters too";
	if (core_is_between(&pmu->cpu_info, CORE_GOLDMONT, CORE_GOLDMONT_PLUS))
		return "needs another core; whether Goldmont's freeze works depends on its microcode";
	return NULL;
}

static struct symptom make_freeze_symptom(const struct pmu *pmu, unsigned counter, u64 conditions, u64 error)
{
	return (struct symptom){
		.field = FIELD_FROZEN_COUNT,
		.effect = EFFECT_EXCESS,
		.counters = BIT(counter),
		.select = pmu->event[EV_INSTRUCTIONS].select | EVTSEL_OS | EVTSEL_INT,
		.conditions = WHEN_FREEZE_ON_PMI | conditions,
		.error = error,
		.total = error,
		.unit = "events",
	};
}

/*
 * Lets `counter` raise a PMI with the freeze enabled, and repeats that while an erratum lets an SMI disable
 * the freeze. Returns true if the PMI arrived in a run that can be checked.
 */
static bool run_freezing_overflow(struct test *t, unsigned counter)
{
	for (unsigned attempt = 0; attempt < MAX_RUN_ATTEMPTS; attempt++) {
		struct disturbance_detector detector;

		detector_init(&detector, t->pmu, &(struct counter_config){ 0 }, OWN_NMIS_UNLIMITED);
		wrmsr(MSR_DEBUGCTL, DEBUGCTL_FREEZE_PERFMON_ON_PMI);

		bool is_delivered = run_one_overflow(t, counter, EVTSEL_INT);
		bool is_disabled = !(rdmsr(MSR_DEBUGCTL) & DEBUGCTL_FREEZE_PERFMON_ON_PMI);

		detector_stop(&detector);

		struct symptom symptom = make_freeze_symptom(t->pmu, counter, WHEN_SMI,
							     is_disabled && detector_has_smi(&detector));

		if (!report_known_symptom(t, &symptom))
			return expect_that(t, "nmi", is_delivered, "delivered", "missing");
		stop_counter(t->pmu, counter);
	}
	return false;
}

/*
 * PMU versions 2 and 3 freeze the counters by clearing GLOBAL_CTRL. Later versions leave GLOBAL_CTRL
 * unchanged and set CTR_Frz in the global status.
 */
static void expect_freeze_and_unfreeze(struct test *t, unsigned counter)
{
	bool streamlined = t->pmu->version >= 4;

	expect_bits(t, "global_ctrl", rdmsr(MSR_PERF_GLOBAL_CTRL), streamlined ? BIT(counter) : 0);

	struct symptom symptom = make_freeze_symptom(t->pmu, counter, 0, run_loop(t->pmu, counter));

	expect_no_symptom(t, "counted_frozen", &symptom);
	if (streamlined) {
		expect_bits(t, "ctr_frz", rdmsr(MSR_PERF_GLOBAL_STATUS) & GLOBAL_STATUS_CTR_FRZ,
			    GLOBAL_STATUS_CTR_FRZ);
		wrmsr(MSR_PERF_GLOBAL_STATUS_RESET, GLOBAL_STATUS_CTR_FRZ);
	} else {
		wrmsr(MSR_PERF_GLOBAL_CTRL, BIT(counter));
	}
	expect_at_least(t, "counted_thawed", run_loop(t->pmu, counter), ITERATIONS,
			&intel_running_counter_bound);
	record_string(t, "kind", streamlined ? "streamlined" : "legacy");
}

TEST(intel, freeze, "With FREEZE_PERFMON_ON_PMI, an overflow stops the counters only if it raises a PMI",
     .requirement = require_freeze,
     .source = "Intel SDM vol. 3, Freezing LBR and Performance Counters on PMI")
{
	skip_unless_countable(t, EV_INSTRUCTIONS);
	for_each_counter(counter, get_event_counters(t->pmu, EV_INSTRUCTIONS)) {
		wrmsr(MSR_DEBUGCTL, DEBUGCTL_FREEZE_PERFMON_ON_PMI);
		run_one_overflow(t, counter, 0);
		expect_at_least(t, "counted_without_pmi", run_loop(t->pmu, counter), ITERATIONS,
				&intel_running_counter_bound);
		stop_counter(t->pmu, counter);

		if (run_freezing_overflow(t, counter))
			expect_freeze_and_unfreeze(t, counter);
		stop_counter(t->pmu, counter);
	}
}
