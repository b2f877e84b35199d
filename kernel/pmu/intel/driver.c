/* This is the driver for Intel's counters. */
#include "cpu/msr.h"
#include "pmu/errata.h"
#include "pmu/intel/lbr_regs.h"
#include "pmu/intel/regs.h"
#include "pmu/pmu.h"

#define NEHALEM_COUNTERS	4
#define ZHAOXIN_WIDTH		40
#define ZHAOXIN_MISSING_COUNTER 3

/* Executing CPUID leaf 1 loads the revision into the register, which must be cleared first. */
static u32 read_microcode(void)
{
	u64 signature;

	wrmsr_safe(MSR_PATCH_LEVEL, 0);
	cpuid_raw(1, 0);
	rdmsr_safe(MSR_PATCH_LEVEL, &signature);
	return signature >> 32;
}

/* Returns the bits of `counter` that store a one, or 0 if its registers fault. */
static u64 probe_counter_bits(const struct pmu *pmu, unsigned counter)
{
	const struct counter_regs *regs = &pmu->counter[counter];
	u64 saved, bits = 0;

	if ((regs->control && !rdmsr_safe(regs->control, &saved)) || !rdmsr_safe(regs->count, &saved))
		return 0;
	if (wrmsr_safe(regs->count, regs->mask) || wrmsr_safe(regs->count, make_low_mask(ZHAOXIN_WIDTH)))
		rdmsr_safe(regs->count, &bits);
	wrmsr_safe(regs->count, saved);
	return bits;
}

/*
 * Corrects the enumeration of a CPU that has fewer and narrower counters than its CPUID lists. It accepts
 * only the known geometry, so that the platform suite still reports any other difference.
 */
static void correct_zhaoxin_counters(struct pmu *pmu)
{
	for_each_counter(counter, pmu->present & ~pmu->firmware_counters) {
		u64 bits = probe_counter_bits(pmu, counter);

		if (!bits && counter == ZHAOXIN_MISSING_COUNTER)
			pmu->present &= ~BIT(counter);
		if (bits != make_low_mask(ZHAOXIN_WIDTH))
			continue;
		pmu->counter[counter].mask = bits;
		if (counter < FIXED(0))
			pmu->width = ZHAOXIN_WIDTH;
	}
	for (enum event_id event = 0; event < EV_COUNT; event++)
		pmu->event[event].counters &= pmu->present;
}

static void probe_pmu(struct pmu *pmu)
{
	intel_discover(pmu, cpuid, rdmsr_safe);
	if (erratum_applies(ZHAOXIN_COUNTERS, &pmu->cpu_info))
		correct_zhaoxin_counters(pmu);
	pmu->lbr_driver = pmu->intel.lbr_format == LBR_FORMAT_ARCHITECTURAL ? &intel_arch_lbr_driver
									    : &intel_legacy_lbr_driver;
	pmu->overcounts_far_transfers = erratum_applies(INTEL_SRF7, &pmu->cpu_info);
}

/*
 * This is the workaround for erratum INTEL_AAJ91, which all these cores have. After its event changes, a
 * counter may count cycles or nothing, unless it has run one of these events in between and each of them has
 * run on some counter.
 */
static void run_clearing_events(const struct pmu *pmu, u64 counters, u64 global_ctrl)
{
	static const u8 events[NEHALEM_COUNTERS] = { 0xb5, 0xd2, 0xb1, 0xb1 };
	unsigned round_count = counters == make_low_mask(NEHALEM_COUNTERS) ? 1 : NEHALEM_COUNTERS;

	for (unsigned round = 0; round < round_count; round++) {
		for_each_counter(i, counters) {
			counter_write(pmu, i, 0);
			wrmsr(MSR_PERFEVTSEL(i),
			      events[(i + round) % NEHALEM_COUNTERS] | EVTSEL_ALL_RINGS | EVTSEL_EN);
		}
		wrmsr(MSR_PERF_GLOBAL_CTRL, global_ctrl | counters);
		wrmsr(MSR_PERF_GLOBAL_CTRL, global_ctrl);
	}
}

static void write_control_after_clearing(const struct pmu *pmu, unsigned counter, u64 select)
{
	u64 counters = pmu->usable & make_low_mask(NEHALEM_COUNTERS),
	    global_ctrl = rdmsr(MSR_PERF_GLOBAL_CTRL);
	u64 control[NEHALEM_COUNTERS], count[NEHALEM_COUNTERS];

	wrmsr(MSR_PERF_GLOBAL_CTRL, global_ctrl & ~counters);
	for_each_counter(i, counters) {
		control[i] = i == counter ? select : rdmsr(MSR_PERFEVTSEL(i));
		count[i] = counter_read(pmu, i);
	}
	run_clearing_events(pmu, counters, global_ctrl & ~counters);
	for_each_counter(i, counters) {
		wrmsr(MSR_PERFEVTSEL(i), control[i]);
		counter_write(pmu, i, count[i]);
	}
	wrmsr(MSR_PERF_GLOBAL_CTRL, global_ctrl);
}

static bool is_clearing_required(const struct pmu *pmu, unsigned counter, u64 select)
{
	return core_is_between(&pmu->cpu_info, CORE_NEHALEM, CORE_WESTMERE) && !pmu->cpu_info.hypervisor &&
	       counter < NEHALEM_COUNTERS && (select & EVTSEL_EN);
}

/* Translates `select` into the FIXED_CTR_CTRL field of fixed counter 0. */
static u64 encode_fixed_ctrl(u64 select)
{
	if (!(select & EVTSEL_EN))
		select &= ~EVTSEL_ALL_RINGS;
	return (select & EVTSEL_OS ? FIXED_CTRL_OS : 0) | (select & EVTSEL_USR ? FIXED_CTRL_USR : 0) |
	       (select & EVTSEL_ANYTHREAD ? FIXED_CTRL_ANYTHREAD : 0) |
	       (select & EVTSEL_INT ? FIXED_CTRL_PMI : 0) |
	       (select & EVTSEL_ADAPTIVE ? FIXED_CTRL_ADAPTIVE : 0);
}

static void write_control(struct pmu *pmu, unsigned counter, u64 select)
{
	if (counter >= FIXED(0)) {
		unsigned j = counter - FIXED(0);
		u64 other_fields = rdmsr(MSR_FIXED_CTR_CTRL) & ~FIXED_CTRL(j, FIXED_CTRL_ALL);

		wrmsr(MSR_FIXED_CTR_CTRL, other_fields | FIXED_CTRL(j, encode_fixed_ctrl(select)));
		return;
	}
	if (is_clearing_required(pmu, counter, select))
		write_control_after_clearing(pmu, counter, select);
	else
		wrmsr(pmu->counter[counter].control, select);
}

static void restore_msrs(struct pmu *pmu)
{
	const struct intel_pmu *intel = &pmu->intel;

	for (unsigned i = 0; i < intel->saved_msr_count; i++) {
		u64 value;

		if (rdmsr_safe(intel->saved_msrs[i].msr, &value) && value != intel->saved_msrs[i].value)
			wrmsr_safe(intel->saved_msrs[i].msr, intel->saved_msrs[i].value);
	}
}

static void reset_pmu(struct pmu *pmu)
{
	u64 value;

	restore_msrs(pmu);

	/*
	 * The freeze bits would make a test's PMI stop all counters, including firmware's, or make RSM start
	 * all of them.
	 */
	if (rdmsr_safe(MSR_DEBUGCTL, &value) && (value & DEBUGCTL_FREEZE_BITS))
		wrmsr_safe(MSR_DEBUGCTL, value & ~DEBUGCTL_FREEZE_BITS);

	/*
	 * Counter 3 is reliable only while TSX transactions are forced to abort. No test needs transactions.
	 */
	if (pmu->intel.tsx_force_abort && rdmsr_safe(MSR_TSX_FORCE_ABORT, &value))
		wrmsr_safe(MSR_TSX_FORCE_ABORT, value | TFA_RTM_FORCE_ABORT);
}

static void describe_pmu(const struct pmu *pmu, struct text *text)
{
	const struct intel_pmu *intel = &pmu->intel;

	text_add(text, " capabilities=0x%lx", intel->capabilities);
	if (intel->pebs_format)
		text_add(text, " pebs_format=%u", intel->pebs_format);
	if (!pmu->lbr)
		return;
	text_add(text, " lbr_depth=%u", intel->lbr_depth);
	if (intel->lbr_format == LBR_FORMAT_ARCHITECTURAL)
		text_add(text, " lbr_format=architectural");
	else
		text_add(text, " lbr_format=%u", intel->lbr_format);
}

const struct pmu_driver intel_driver = {
	.read_microcode = read_microcode,
	.probe = probe_pmu,
	.find_gaps = intel_find_gaps,
	.plan_event = intel_plan_event,
	.write_control = write_control,
	.reset = reset_pmu,
	.restore = restore_msrs,
	.describe = describe_pmu,
};
