/* These tests cover the IBS MSRs, the IBS interrupt, and enabling and disabling each engine. */
#include "cpu/msr.h"
#include "harness/measurement.h"
#include "suites/ibs/stream.h"
#include "workloads/marked.h"
#include "workloads/workloads.h"

#define PERIOD 0x200

/* Each run lasts a few periods of either engine. The two workloads have disjoint address ranges. */
static const struct workload_run jump_ring_run = { .workload = &jump_ring_workload,
						   .iterations = 4 * PERIOD / RING_SLOTS };
static const struct workload_run branch_kinds_run = { .workload = &branch_kinds_workload,
						      .iterations = PERIOD };

static void set_engine_context(struct test *t, enum ibs_engine engine)
{
	set_check_context(t, "engine=%s", ibs_layout[engine].name);
}

static u64 get_writable_bits(const struct pmu *pmu, enum ibs_engine engine)
{
	bool has_l3_filter = ibs_has_caps(pmu, IBS_CAP_ZEN4);

	if (engine == IBS_FETCH)
		return IBS_FETCH_MAX_CNT | IBS_FETCH_RAND_EN | (has_l3_filter ? IBS_FETCH_L3_MISS_ONLY : 0);
	return IBS_OP_MAX_CNT | (has_l3_filter ? IBS_OP_L3_MISS_ONLY : 0) |
	       (ibs_has_caps(pmu, IBS_CAP_OP_CNT) ? IBS_OP_CNT_CTL : 0) |
	       (ibs_has_caps(pmu, IBS_CAP_OP_CNT_EXT) ? IBS_OP_MAX_CNT_EXT : 0) |
	       (ibs_has_caps(pmu, IBS_CAP_LD_LAT) ? IBS_OP_LD_LAT_THRSH | IBS_OP_LD_LAT_EN : 0);
}

TEST(ibs, registers, "Each MSR that CPUID enumerates is readable, and each control bit reads back as written",
     .requirement = ibs_check_present, .source = SOURCE_IBS)
{
	static const struct {
		u32 first, last, capabilities;
	} msr_ranges[] = {
		{ MSR_IBS_FETCH_CTL, MSR_IBS_FETCH_PHYS_ADDR, IBS_CAP_FETCH },
		{ MSR_IBS_OP_CTL, MSR_IBS_DC_PHYS_ADDR, IBS_CAP_OP },
		{ MSR_IBS_CTL, MSR_IBS_CTL, IBS_CAP_VALID },
		{ MSR_IBS_BR_TARGET, MSR_IBS_BR_TARGET, IBS_CAP_BRN_TRGT },
		{ MSR_IBS_FETCH_EXTD_CTL, MSR_IBS_FETCH_EXTD_CTL, IBS_CAP_FETCH | IBS_CAP_FETCH_CTL_EXTD },
		{ MSR_IBS_OP_DATA4, MSR_IBS_OP_DATA4, IBS_CAP_OP_DATA4 },
	};
	u64 value;

	for (size_t i = 0; i < ARRAY_SIZE(msr_ranges); i++) {
		if (!ibs_has_caps(t->pmu, msr_ranges[i].capabilities))
			continue;
		for (u32 msr = msr_ranges[i].first; msr <= msr_ranges[i].last; msr++) {
			set_check_context(t, "msr=0x%x", msr);
			expect_that(t, "readable", rdmsr_safe(msr, &value), "value", "#GP");
		}
	}

	for_each_bit(engine, get_usable_engines(t->pmu)) {
		u64 writable = get_writable_bits(t->pmu, engine), wrong_bits = 0;
		u32 ctl = ibs_layout[engine].ctl;

		for_each_bit(bit, writable) {
			wrmsr(ctl, BIT(bit));
			wrong_bits |= (rdmsr(ctl) & writable) ^ BIT(bit);
		}
		wrmsr(ctl, 0);
		set_engine_context(t, engine);
		expect_bits(t, "wrong_bits", wrong_bits, 0);
	}
}

/* Checks that each usable engine delivers `samples` samples, by polling if `polled` and otherwise by NMI. */
static void take_samples(struct test *t, u64 samples, bool polled)
{
	for_each_bit(engine, get_usable_engines(t->pmu)) {
		struct ibs ibs = make_ibs_config(t->pmu, engine, PERIOD);

		ibs.sample_limit = samples;
		ibs.polled = polled;
		sample_source_start(&ibs.source, t->pmu, NULL);
		run_until_sampled(&ibs, &jump_ring_run, samples);
		set_engine_context(t, engine);
		add_failure_detail(t, "ctl=0x%lx", rdmsr(ibs_layout[engine].ctl));
		sample_source_stop(&ibs.source);
		expect_at_least(t, "samples", ibs.samples, samples, &ibs_sample_count_bound);
	}
}

static void take_nmi_samples(struct test *t)
{
	take_samples(t, 64, false);
}

/* An engine stays stopped until the handler rearms it, so one lost NMI ends sampling. */
TEST(ibs, interrupt, "Each sample raises one NMI, through the extended LVT entry that IBS_CTL selects",
     .requirement = require_ibs_interrupt, .source = SOURCE_IBS)
{
	expect_no_unknown_nmis(t, "unknown_nmis", take_nmi_samples, select_by_effort(t, 4, 400));
}

static void take_polled_samples(struct test *t)
{
	take_samples(t, 4, true);
}

TEST(ibs, masked, "With the LVT entry masked, samples are taken and raise no NMI",
     .requirement = require_ibs_interrupt, .source = "AMD APM vol. 2, 16.4")
{
	expect_no_unknown_nmis(t, "masked_nmis", take_polled_samples, select_by_effort(t, 2, 100));
}

TEST(ibs, one_sample, "An engine keeps its sample until software clears the valid bit",
     .requirement = require_ibs_engine, .source = SOURCE_IBS)
{
	for_each_bit(engine, get_usable_engines(t->pmu)) {
		const struct ibs_layout *layout = &ibs_layout[engine];
		struct ibs ibs = make_ibs_config(t->pmu, engine, PERIOD);

		ibs.polled = true;
		sample_source_start(&ibs.source, t->pmu, NULL);
		for (unsigned runs = 0; runs < 64 && !(rdmsr(layout->ctl) & layout->valid); runs++)
			run_workload_in_window(&jump_ring_run, NULL);

		u64 address = rdmsr(layout->rip);

		run_workload_in_window(&branch_kinds_run, NULL);
		set_engine_context(t, engine);
		if (expect_bits(t, "valid", rdmsr(layout->ctl) & layout->valid, layout->valid))
			expect_bits(t, "address_kept", rdmsr(layout->rip), address);
		sample_source_stop(&ibs.source);
	}
}

TEST(ibs, disabled, "An engine whose enable bit is cleared takes no more samples",
     .requirement = require_ibs_engine, .source = SOURCE_IBS)
{
	for_each_bit(engine, get_usable_engines(t->pmu)) {
		const struct ibs_layout *layout = &ibs_layout[engine];
		struct ibs ibs = make_ibs_config(t->pmu, engine, PERIOD);

		ibs.polled = true;
		sample_source_start(&ibs.source, t->pmu, NULL);
		run_until_sampled(&ibs, &jump_ring_run, 1);

		/*
		 * The second write discards the sample of an op that was already tagged at the first write.
		 */
		ibs_disable(t->pmu, engine, ibs.control);
		run_workload_in_window(&jump_ring_run, NULL);
		wrmsr(layout->ctl, ibs.control & ~layout->enable);
		run_workload_in_window(&branch_kinds_run, NULL);

		set_engine_context(t, engine);
		if (expect_nonzero(t, "samples", ibs.samples))
			expect_bits(t, "valid", rdmsr(layout->ctl) & layout->valid, 0);
		sample_source_stop(&ibs.source);
	}
}

/*
 * Stops each engine close to its second sample. If a late NMI arrives, runs for longer than any skid, so that
 * a further NMI would be detected.
 */
static void stop_engines_near_sample(struct test *t)
{
	const struct workload_run drain_run = { &countdown_workload, .iterations = 50000 };

	for_each_bit(engine, get_usable_engines(t->pmu)) {
		struct ibs ibs = make_ibs_config(t->pmu, engine, PERIOD);
		struct workload_run single_iteration = { .workload = &jump_ring_workload, .iterations = 1 };
		u64 events_per_iteration =
			jump_ring_workload
				.events_per_iteration[engine == IBS_OP ? EV_INSTRUCTIONS : EV_TAKEN];
		struct workload_run delay_run = {
			&jump_ring_workload,
			.iterations = 1 + test_get_random(t) % (3 * PERIOD / 2 / events_per_iteration)
		};
		u64 late_nmis_before = nmi_get_stats()->late;

		ibs.sample_limit = 16;
		sample_source_start(&ibs.source, t->pmu, NULL);
		run_until_sampled(&ibs, &single_iteration, 1);
		run_workload_in_window(&delay_run, NULL);
		ibs_stop_sampling(&ibs);
		nmi_drain();
		if (nmi_get_stats()->late != late_nmis_before)
			run_workload_in_window(&drain_run, NULL);
		sample_source_stop(&ibs.source);

		set_engine_context(t, engine);
		expect_nonzero(t, "samples", ibs.samples);
		record_sum(t, "stops", 1);
		record_sum(t, "late_nmis", nmi_get_stats()->late - late_nmis_before);
	}
}

TEST(ibs, stop_race, "At most one NMI follows the write that stops an engine",
     .requirement = require_ibs_interrupt, .source = "Linux arch/x86/events/amd/ibs.c, the IBS_STOPPED state")
{
	expect_no_unknown_nmis(t, "unknown_nmis", stop_engines_near_sample, select_by_effort(t, 8, 1000));
}
