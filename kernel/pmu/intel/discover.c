/*
 * This file enumerates an Intel PMU from CPUID and MSR reads. It writes no MSR, and also runs in unit tests.
 */
#include "lib/string.h"
#include "pmu/errata.h"
#include "pmu/intel/lbr_regs.h"
#include "pmu/intel/pebs_regs.h"
#include "pmu/intel/regs.h"
#include "pmu/pmu.h"

#define ZHAOXIN_FAMILY	  7
#define LEGACY_FIXED	  4	     /* fixed counters that have a MSR_FIXED_CTR alias in version 6 */
#define FIXED_CTRL_FIELDS BITS(7, 0) /* fixed counters that have a field in FIXED_CTR_CTRL */
#define MIN_COUNTER_WIDTH 32

struct probe {
	struct pmu *pmu;
	cpuid_reader *cpuid;
	msr_reader *read;
	struct cpuid leaf_1, leaf_7, perfmon;
	struct cpuid extension; /* subleaf 0 of CPUID_PERFMON_EXT, or zeros */
};

bool intel_is_genuine(const struct cpu_info *cpu_info)
{
	return !strcmp(cpu_info->vendor, "GenuineIntel");
}

static u64 read_msr_or_zero(const struct probe *probe, u32 msr)
{
	u64 value;

	return probe->read(msr, &value) ? value : 0;
}

static bool is_msr_readable(const struct probe *probe, u32 msr)
{
	u64 value;

	return probe->read(msr, &value);
}

static void save_msr(const struct probe *probe, u32 msr)
{
	struct intel_pmu *intel = &probe->pmu->intel;

	if (probe->read(msr, &intel->saved_msrs[intel->saved_msr_count].value))
		intel->saved_msrs[intel->saved_msr_count++].msr = msr;
}

/* Before CPUID_PERFMON_EXT existed, hybrid CPUs enumerated only the E-core's counters on every core. */
static bool has_hidden_counters(const struct probe *probe)
{
	const struct cpu_info *cpu_info = &probe->pmu->cpu_info;

	return cpu_info->core == CORE_GOLDEN_COVE && (probe->leaf_7.edx & CPUID_7_EDX_HYBRID) &&
	       !cpu_info->hypervisor;
}

static u64 find_counters(const struct probe *probe)
{
	unsigned version = probe->pmu->version;
	u64 general = make_low_mask(FIELD_GET(PERFMON_EAX_COUNTERS, probe->perfmon.eax));
	u64 fixed =
		version >= 2 ? make_low_mask(FIELD_GET(PERFMON_EDX_FIXED_COUNTERS, probe->perfmon.edx)) : 0;

	if (version >= 5)
		fixed |= probe->perfmon.ecx;

	if (probe->extension.eax & BIT(PERFMON_EXT_COUNTERS)) {
		struct cpuid core_counters = probe->cpuid(CPUID_PERFMON_EXT, PERFMON_EXT_COUNTERS);

		general = core_counters.eax;
		fixed = core_counters.ebx;
	} else if (has_hidden_counters(probe)) {
		general |= BITS(7, 0);
		fixed |= BIT(FIXED_SLOTS);
	}
	if (FIELD_GET(PERFMON_EDX_FIXED_WIDTH, probe->perfmon.edx) < MIN_COUNTER_WIDTH)
		fixed = 0;
	return (general & GENERAL_COUNTERS) | (fixed & FIXED_CTRL_FIELDS) << FIXED(0);
}

static u32 find_arch_events(const struct probe *probe)
{
	u32 events = ~probe->perfmon.ebx & make_low_mask(FIELD_GET(PERFMON_EAX_EVENTS, probe->perfmon.eax));

	if (probe->extension.eax & BIT(PERFMON_EXT_EVENTS))
		return probe->cpuid(CPUID_PERFMON_EXT, PERFMON_EXT_EVENTS).eax;
	return has_hidden_counters(probe) ? events | BIT(ARCH_EVENT_SLOTS) : events;
}

/* The P-cores of Alder Lake and Meteor Lake have PERF_METRICS even if PERF_CAP_METRICS is clear. */
static bool has_metrics(const struct pmu *pmu)
{
	if (!(pmu->present & BIT(FIXED(FIXED_SLOTS))))
		return false;
	return (pmu->intel.capabilities & PERF_CAP_METRICS) ||
	       (core_is_between(&pmu->cpu_info, CORE_GOLDEN_COVE, CORE_REDWOOD_COVE) &&
		!pmu->cpu_info.hypervisor);
}

static u64 find_select_bits(const struct probe *probe)
{
	u64 bits = BITS(31, 0) & ~EVTSEL_PIN_CONTROL;

	if (probe->pmu->version < 3 || (probe->perfmon.edx & PERFMON_EDX_ANYTHREAD_DEPRECATED))
		bits &= ~EVTSEL_ANYTHREAD;
	if (probe->extension.ebx & PERFMON_EXT_EBX_UMASK2)
		bits |= EVTSEL_UMASK2;
	if (probe->extension.ebx & PERFMON_EXT_EBX_EQ)
		bits |= EVTSEL_EQ;
	return bits;
}

static struct counter_regs get_general_regs(const struct probe *probe, unsigned i)
{
	const struct pmu *pmu = probe->pmu;
	struct counter_regs regs = { .rdpmc = i, .mask = make_low_mask(pmu->width) };
	bool legacy = i < LEGACY_COUNTERS;

	/* Zhaoxin's counters accept full-width writes at the legacy address. */
	if (!intel_is_genuine(&pmu->cpu_info)) {
		regs.control = MSR_PERFEVTSEL(i);
		regs.count = MSR_PMC(i);
		return regs;
	}

	/* Arrow Lake H has ten counters but reports version 5, because its oldest cores implement that. */
	if (pmu->version >= 6 || (!legacy && !is_msr_readable(probe, MSR_PERFEVTSEL(i)))) {
		regs.control = MSR_V6_PERFEVTSEL(i);
		regs.count = MSR_V6_PMC(i);
		regs.alias_control = legacy ? MSR_PERFEVTSEL(i) : 0;
	} else {
		regs.control = MSR_PERFEVTSEL(i);
		regs.count_is_narrow = !(pmu->intel.capabilities & PERF_CAP_FULL_WIDTH);
		regs.count = regs.count_is_narrow ? MSR_PMC(i) : MSR_A_PMC(i);
	}
	if (legacy && !regs.count_is_narrow) {
		regs.alias_count = MSR_PMC(i);
		regs.alias_is_narrow = true;
	}
	return regs;
}

static struct counter_regs get_fixed_regs(const struct probe *probe, unsigned j)
{
	struct counter_regs regs = {
		.count = MSR_FIXED_CTR(j),
		.rdpmc = RDPMC_FIXED | j,
		.mask = make_low_mask(FIELD_GET(PERFMON_EDX_FIXED_WIDTH, probe->perfmon.edx)),
	};

	if (probe->pmu->version >= 6 || (j >= LEGACY_FIXED && !is_msr_readable(probe, regs.count))) {
		regs.alias_count = j < LEGACY_FIXED ? regs.count : 0;
		regs.count = MSR_V6_FIXED_CTR(j);
	}
	return regs;
}

/*
 * Finds the MSRs and the counters that firmware uses. GLOBAL_CTRL does not identify those counters, because
 * its general-counter bits are set at reset.
 */
static void find_registers(const struct probe *probe)
{
	struct pmu *pmu = probe->pmu;

	for_each_bit(i, pmu->present & GENERAL_COUNTERS) {
		pmu->counter[i] = get_general_regs(probe, i);
		if (read_msr_or_zero(probe, pmu->counter[i].control) & EVTSEL_EN)
			pmu->firmware_counters |= BIT(i);
	}
	for_each_bit(j, pmu->present >> FIXED(0)) {
		pmu->fixed_ctrl = MSR_FIXED_CTR_CTRL;
		pmu->counter[FIXED(j)] = get_fixed_regs(probe, j);
		if (read_msr_or_zero(probe, MSR_FIXED_CTR_CTRL) &
		    FIXED_CTRL(j, FIXED_CTRL_OS | FIXED_CTRL_USR))
			pmu->firmware_counters |= BIT(FIXED(j));
	}

	if (pmu->version >= 2) {
		pmu->global_ctrl = MSR_PERF_GLOBAL_CTRL;
		pmu->global_status = MSR_PERF_GLOBAL_STATUS;
		pmu->status_clear = MSR_PERF_GLOBAL_STATUS_RESET;
		pmu->status_flags = GLOBAL_STATUS_COND_CHGD | GLOBAL_STATUS_OVF_UNCORE | GLOBAL_STATUS_ASCI |
				    GLOBAL_STATUS_CTR_FRZ | GLOBAL_STATUS_LBR_FRZ |
				    GLOBAL_STATUS_TRACE_TOPA_PMI;
	}
	if (pmu->version >= 4)
		pmu->status_set = MSR_PERF_GLOBAL_STATUS_SET;
	if (intel_is_genuine(&pmu->cpu_info) && is_msr_readable(probe, MSR_SMI_COUNT))
		pmu->smi_count = MSR_SMI_COUNT;
}

/* Linux unmasks LVTPC late on these cores, because an early unmask causes spurious NMIs on Haswell. */
static enum lvt_unmask find_unmask_point(const struct cpu_info *cpu_info)
{
	bool late =
		core_is_between(cpu_info, CORE_HASWELL, CORE_COUGAR_COVE) || cpu_info->core == CORE_TREMONT;

	return late ? UNMASK_LAST : UNMASK_BEFORE_RESUME;
}

static u64 find_min_period(const struct cpu_info *cpu_info)
{
	if (erratum_applies(INTEL_HSD11, cpu_info))
		return 128;
	return erratum_applies(INTEL_SHORT_PERIOD, cpu_info) ? 32 : 2;
}

static void find_force_abort(const struct probe *probe)
{
	struct pmu *pmu = probe->pmu;
	u64 bits = probe->leaf_7.edx & (CPUID_7_EDX_TSX_FORCE_ABORT | CPUID_7_EDX_RTM_ALWAYS_ABORT);

	if (bits != CPUID_7_EDX_TSX_FORCE_ABORT)
		return;
	pmu->intel.tsx_force_abort = true;
	save_msr(probe, MSR_TSX_FORCE_ABORT);
}

static unsigned get_legacy_lbr_depth(const struct cpu_info *cpu_info)
{
	if (core_is_between(cpu_info, CORE_NEHALEM, CORE_BROADWELL))
		return 16;
	if (core_is_between(cpu_info, CORE_SKYLAKE, CORE_ICE_LAKE) ||
	    core_is_between(cpu_info, CORE_GOLDMONT, CORE_TREMONT))
		return 32;
	return cpu_info->core == CORE_SILVERMONT ? 8 : 0;
}

/* A hypervisor may expose the LBR format without implementing the LBR registers. */
static bool is_lbr_hidden(const struct probe *probe)
{
	return probe->pmu->cpu_info.hypervisor && !is_msr_readable(probe, MSR_LBR_TOS);
}

static void find_lbr(const struct probe *probe)
{
	struct intel_pmu *intel = &probe->pmu->intel;
	unsigned format = FIELD_GET(PERF_CAP_LBR_FORMAT, intel->capabilities);

	if (probe->leaf_7.edx & CPUID_7_EDX_ARCH_LBR) {
		u64 depths = probe->cpuid(CPUID_ARCH_LBR, 0).eax & ARCH_LBR_EAX_DEPTHS;

		intel->lbr_format = LBR_FORMAT_ARCHITECTURAL;
		intel->lbr_depth = depths ? ARCH_LBR_DEPTH_STEP * (find_last_bit(depths) + 1) : 0;
		save_msr(probe, MSR_ARCH_LBR_CTL);
		save_msr(probe, MSR_ARCH_LBR_DEPTH);
		if (!depths && !probe->pmu->cpu_info.hypervisor)
			coverage_add_blocking_gap(probe->pmu, "lbr", GAP_CPU,
						  "CPUID leaf 0x1C lists no depth");
	} else if (format > LBR_FORMAT_32 && format <= LBR_FORMAT_INFO_NO_TSX && !is_lbr_hidden(probe)) {
		intel->lbr_format = format;
		intel->lbr_depth = get_legacy_lbr_depth(&probe->pmu->cpu_info);
		if (intel->lbr_depth)
			save_msr(probe, MSR_LBR_SELECT);
		else
			coverage_add_gap(probe->pmu, "lbr", "lbr", GAP_PMUTEST,
					 "the stack depth of this core is unknown");
	} else if (format > LBR_FORMAT_INFO_NO_TSX && !is_lbr_hidden(probe)) {
		coverage_add_gap(probe->pmu, "lbr", "lbr", GAP_PMUTEST, "record format %u is unknown",
				 format);
	}
	probe->pmu->lbr = intel->lbr_depth;
}

static u64 find_pebs_counters(const struct pmu *pmu)
{
	const struct cpu_info *cpu_info = &pmu->cpu_info;
	unsigned resets =
		pmu->intel.pebs_format >= PEBS_FORMAT_WIDE_RESET ? DS_GENERAL_RESETS_WIDE : DS_GENERAL_RESETS;

	if (pmu->intel.pebs_adaptive || cpu_info->core == CORE_GOLDMONT_PLUS)
		return pmu->present & (make_low_mask(resets) | FIXED_COUNTERS);
	if (core_is_between(cpu_info, CORE_SILVERMONT, CORE_GOLDMONT))
		return pmu->present & BIT(0);
	return cpu_info->core == CORE_UNKNOWN ? 0 : pmu->present & COUNTERS_0_TO_3;
}

/*
 * Leaves `reason` empty if the driver can use PEBS. Otherwise sets it, and adds a coverage gap if the CPU has
 * PEBS.
 */
static void check_pebs_usable(const struct probe *probe, struct text *reason)
{
	struct pmu *pmu = probe->pmu;
	unsigned format = pmu->intel.pebs_format;
	bool has_pebs_leaves = (probe->extension.eax & PERFMON_EXT_EAX_PEBS) == PERFMON_EXT_EAX_PEBS;
	u64 misc_enable;

	if (format == PEBS_FORMAT_ARCHITECTURAL) {
		text_add(reason, "needs PEBS with a debug store; this CPU has architectural PEBS");
		if (has_pebs_leaves || !pmu->cpu_info.hypervisor)
			coverage_add_blocking_gap(pmu, "pebs", GAP_PMUTEST,
						  "architectural PEBS is not supported");
	} else if (!(probe->leaf_1.edx & CPUID_1_EDX_DS) || !(probe->leaf_1.ecx & CPUID_1_ECX_DTES64) ||
		   !pmu->global_ctrl || !intel_is_genuine(&pmu->cpu_info)) {
		text_add(reason, "needs Intel PEBS");
	} else if (!probe->read(MSR_MISC_ENABLE, &misc_enable) ||
		   (misc_enable & MISC_ENABLE_PEBS_UNAVAILABLE)) {
		text_add(reason, "needs Intel PEBS, which MISC_ENABLE calls unavailable");
	} else if (format < PEBS_FORMAT_STATUS || format > PEBS_FORMAT_SNAPSHOT) {
		text_add(reason, "needs PEBS format 1 to 6; this CPU has format %u", format);

		/* Format 0 is also what a guest reads if the hypervisor hides PEBS. */
		if (format || !pmu->cpu_info.hypervisor)
			coverage_add_blocking_gap(pmu, "pebs", GAP_PMUTEST, "record format %u is unknown",
						  format);
	} else if (!pmu->intel.pebs_counters) {
		text_add(reason, "needs a list of this model's precise events");
		coverage_add_blocking_gap(pmu, "pebs", GAP_PMUTEST,
					  "the precise events of this core are unknown");
	} else if (erratum_is_listed(INTEL_SNB_PEBS, &pmu->cpu_info)) {
		text_add(reason, "needs newer microcode, since PEBS is broken in this one");
		coverage_add_blocking_gap(pmu, "pebs", GAP_FIRMWARE,
					  "PEBS is broken in microcode 0x%x; update it",
					  pmu->cpu_info.microcode);
	} else if (read_msr_or_zero(probe, MSR_PEBS_ENABLE)) {
		text_add(reason, "needs PEBS, which firmware is using");
		coverage_add_blocking_gap(pmu, "pebs", GAP_FIRMWARE, "firmware has set bits in PEBS_ENABLE");
	}
}

static void find_pebs(const struct probe *probe)
{
	struct pmu *pmu = probe->pmu;
	struct intel_pmu *intel = &pmu->intel;
	struct text reason = text_init(intel->pebs_skip_reason, sizeof(intel->pebs_skip_reason));

	intel->pebs_format = FIELD_GET(PERF_CAP_PEBS_FORMAT, intel->capabilities);
	intel->pebs_adaptive =
		intel->pebs_format >= PEBS_FORMAT_ADAPTIVE && (intel->capabilities & PERF_CAP_PEBS_BASELINE);
	intel->pebs_counters = find_pebs_counters(pmu);
	check_pebs_usable(probe, &reason);
	pmu->pebs = !reason.length;
	if (!pmu->pebs) {
		intel->pebs_adaptive = false;
		intel->pebs_counters = 0;
		return;
	}

	intel_find_precise_events(pmu);
	save_msr(probe, MSR_PEBS_ENABLE); /* restored before DS_AREA, which PEBS writes to */
	save_msr(probe, MSR_DS_AREA);
	save_msr(probe, MSR_PEBS_LD_LAT);
	if (intel->pebs_adaptive)
		save_msr(probe, MSR_PEBS_DATA_CFG);
}

static const char *get_absent_reason(const struct pmu *pmu)
{
	if (!pmu->version)
		return "CPUID leaf 0xA offers no architectural performance monitoring";
	if (!intel_is_genuine(&pmu->cpu_info) && pmu->cpu_info.family < ZHAOXIN_FAMILY)
		return "the events of this Centaur or Zhaoxin family are not known";
	if (!pmu->present || pmu->width < MIN_COUNTER_WIDTH)
		return "CPUID leaf 0xA lists no counter of at least 32 bits";
	return NULL;
}

void intel_discover(struct pmu *pmu, cpuid_reader *read_cpuid, msr_reader *read_msr)
{
	struct probe probe = { .pmu = pmu, .cpuid = read_cpuid, .read = read_msr };

	probe.leaf_1 = read_cpuid(1, 0);
	probe.leaf_7 = read_cpuid(7, 0);
	probe.perfmon = read_cpuid(CPUID_PERFMON, 0);
	if (probe.leaf_7.eax >= 1 && (read_cpuid(7, 1).eax & CPUID_7_1_EAX_PERFMON_EXT))
		probe.extension = read_cpuid(CPUID_PERFMON_EXT, 0);

	pmu->version = FIELD_GET(PERFMON_EAX_VERSION, probe.perfmon.eax);
	pmu->width = min_u64(FIELD_GET(PERFMON_EAX_WIDTH, probe.perfmon.eax), 64);
	pmu->present = find_counters(&probe);
	pmu->absent_reason = get_absent_reason(pmu);
	if (pmu->absent_reason) {
		pmu->present = 0;
		return;
	}

	if (probe.leaf_1.ecx & CPUID_1_ECX_PDCM)
		pmu->intel.capabilities = read_msr_or_zero(&probe, MSR_PERF_CAPABILITIES);
	pmu->intel.arch_events = find_arch_events(&probe);
	pmu->intel.select_bits = find_select_bits(&probe);
	pmu->intel.metrics = has_metrics(pmu);

	pmu->lvt_unmask = find_unmask_point(&pmu->cpu_info);
	pmu->min_period = find_min_period(&pmu->cpu_info);
	find_registers(&probe);
	intel_find_events(pmu);
	save_msr(&probe, MSR_DEBUGCTL);
	find_force_abort(&probe);
	find_lbr(&probe);
	find_pebs(&probe);
}
