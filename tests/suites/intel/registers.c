/* Tests of Intel-specific registers, and of MSR writes that must raise #GP on Intel CPUs. */
#include "cpu/msr.h"
#include "suites/common/intel.h"

static const char *require_known_core(const struct pmu *pmu)
{
	REQUIRE_MET(require_intel_bare_metal(pmu));
	REQUIRE(pmu->cpu_info.core != CORE_UNKNOWN, "needs a known model; a new one may define these bits");
	return NULL;
}

static void expect_write_faults(struct test *t, u32 msr, u64 bit)
{
	u64 before = rdmsr(msr);
	bool accepted = wrmsr_safe(msr, before | bit);

	if (accepted)
		wrmsr_safe(msr, before);
	set_check_context(t, "msr=0x%x", msr);
	add_failure_detail(t, "written=0x%lx", before | bit);
	expect_that(t, "write", !accepted, "#GP", "accepted");
}

/*
 * The tested bits are the farthest from the defined ones, because some CPU models have had counters that
 * CPUID does not enumerate.
 */
TEST(intel, reserved_bits, "A write to a reserved bit or a read-only register raises #GP",
     .requirement = require_known_core, .source = "Intel SDM vol. 2, WRMSR, and vol. 4, Architectural MSRs")
{
	const struct pmu *pmu = t->pmu;

	for_each_counter(counter, pmu->usable) {
		const struct counter_regs *regs = &pmu->counter[counter];

		if (regs->control)
			expect_write_faults(t, regs->control, BIT(63));
		if (!regs->count_is_narrow)
			expect_write_faults(t, regs->count, BIT(63));
	}
	expect_write_faults(t, MSR_FIXED_CTR_CTRL, BIT(63));
	expect_write_faults(t, MSR_PERF_GLOBAL_CTRL, BIT(FIXED(0) - 1));
	expect_write_faults(t, MSR_PERF_GLOBAL_CTRL, BIT(MAX_COUNTERS - 1));

	/* The SDM's figure of GLOBAL_STATUS for Nehalem shows two writable bits. */
	if (!core_is_between(&pmu->cpu_info, CORE_NEHALEM, CORE_WESTMERE))
		expect_write_faults(t, MSR_PERF_GLOBAL_STATUS, 0);
}

static const char *require_version_4(const struct pmu *pmu)
{
	REQUIRE_MET(require_intel(pmu));
	REQUIRE(pmu->version >= 4, "needs version 4 of the architectural PMU");
	return NULL;
}

static void expect_in_use(struct test *t, unsigned counter, u64 select, u64 mask, u64 expected)
{
	counter_write_control(t->pmu, counter, select);
	set_counter_context(t, counter);
	add_failure_detail(t, "select=0x%lx", select);
	expect_bits(t, "in_use", rdmsr(MSR_PERF_GLOBAL_INUSE) & mask, expected);
}

TEST(intel, in_use, "GLOBAL_INUSE reports the programmed counters, and whether any has its interrupt enabled",
     .requirement = require_version_4, .source = "Intel SDM vol. 3, IA32_PERF_GLOBAL_INUSE MSR")
{
	u64 event = t->pmu->event[EV_INSTRUCTIONS].select | EVTSEL_USR | EVTSEL_EN;
	u64 counters = t->pmu->usable &
		       make_low_mask(FIXED(FIXED_SLOTS)); /* The SDM defines no bit for later counters. */
	u64 mask = counters | (pmu_get_reserved_counters(t->pmu) ? 0 : GLOBAL_INUSE_PMI);

	for_each_counter(counter, counters) {
		expect_in_use(t, counter, event, mask, BIT(counter));
		expect_in_use(t, counter, event | EVTSEL_INT, mask, BIT(counter) | (mask & GLOBAL_INUSE_PMI));
		if (counter < FIXED(0)) /* A nonzero event select marks it in use even without EN. */
			expect_in_use(t, counter, event & ~EVTSEL_EN, mask, BIT(counter));
		expect_in_use(t, counter, 0, mask, 0);
	}
}
