/* Derives a CPU's PMU capabilities from CPUID, and models the MSRs that enumerate them. */
#include "model/intel/pmu_info.h"

FAULT(zhaoxin_fault, "erratum-zhaoxin", "haswell",
      "there are three general counters of 40 bits, not what CPUID enumerates, as on a Zhaoxin KX-U5581");

#define KX5000_COUNTERS 3
#define KX5000_WIDTH	40

#define MSR_PLATFORM_INFO   0xce
#define PLATFORM_INFO_RATIO BITS(15, 8)
#define BUS_HZ		    100000000

#define MAX_FIXED_COUNTERS 8 /* fields in FIXED_CTR_CTRL */

#define MISC_ENABLE_READ_ONLY \
	(MISC_ENABLE_PERFMON | MISC_ENABLE_BTS_UNAVAILABLE | MISC_ENABLE_PEBS_UNAVAILABLE)

#define METEOR_LAKE MODELS(0xaa, 0xac, 0xb5)

struct cpuid intel_get_cpuid(struct cpu *cpu, u32 leaf, u32 subleaf)
{
	return leaf <= get_guest_cpuid(cpu, 0, 0).eax ? get_guest_cpuid(cpu, leaf, subleaf)
						      : (struct cpuid){ 0 };
}

static bool is_hybrid(struct cpu *cpu)
{
	return intel_get_cpuid(cpu, CPUID_STRUCTURED_FEATURES, 0).edx & CPUID_7_EDX_HYBRID;
}

static struct cpuid get_perfmon_ext_leaf(struct cpu *cpu, unsigned subleaf)
{
	bool exists = intel_get_cpuid(cpu, CPUID_STRUCTURED_FEATURES, 1).eax & CPUID_7_1_EAX_PERFMON_EXT;

	if (!exists || !(intel_get_cpuid(cpu, CPUID_PERFMON_EXT, 0).eax & BIT(subleaf)))
		return (struct cpuid){ 0 };
	return intel_get_cpuid(cpu, CPUID_PERFMON_EXT, subleaf);
}

static u64 find_counters(struct cpu *cpu, const struct intel_pmu_info *pmu_info, struct cpuid leaf)
{
	struct cpuid ext_leaf = get_perfmon_ext_leaf(cpu, PERFMON_EXT_COUNTERS);
	u64 general = make_low_mask(FIELD_GET(PERFMON_EAX_COUNTERS, leaf.eax));
	u64 fixed =
		pmu_info->version >= 2 ? make_low_mask(FIELD_GET(PERFMON_EDX_FIXED_COUNTERS, leaf.edx)) : 0;

	if (pmu_info->version >= 5)
		fixed |= leaf.ecx;
	if (ext_leaf.eax) {
		general = ext_leaf.eax;
		fixed = ext_leaf.ebx;
	} else if (is_core_in(pmu_info->core, CORES(GLC, RWC)) && is_hybrid(cpu)) {
		/* On a hybrid CPU, leaf 0xA enumerates only the counters that the E-cores also have. */
		general = make_low_mask(LEGACY_COUNTERS);
		fixed = make_low_mask(FIXED_SLOTS + 1);
	}
	return general | (fixed & make_low_mask(MAX_FIXED_COUNTERS)) << GLOBAL_FIXED_SHIFT;
}

static u64 find_absent_events(struct cpu *cpu, struct cpuid leaf)
{
	struct cpuid ext_leaf = get_perfmon_ext_leaf(cpu, PERFMON_EXT_EVENTS);

	if (ext_leaf.eax)
		return ~(u64)ext_leaf.eax;
	return leaf.ebx | ~make_low_mask(FIELD_GET(PERFMON_EAX_EVENTS, leaf.eax));
}

static void find_capabilities(struct cpu *cpu, struct intel_pmu_info *pmu_info)
{
	struct cpuid features = intel_get_cpuid(cpu, CPUID_FEATURES, 0);
	u64 capabilities = pmu_info->core->capabilities;

	if (features.edx & CPUID_1_EDX_DS)
		pmu_info->pebs_counters = pmu_info->core->pebs_counters & pmu_info->counters;
	else
		capabilities &=
			PERF_CAP_LBR_FORMAT | PERF_CAP_SMM_FREEZE | PERF_CAP_FULL_WIDTH | PERF_CAP_METRICS;
	if (pmu_info->arch_lbr)
		capabilities |= LBR_FORMAT_ARCHITECTURAL;
	else if (!pmu_info->core->lbr_depth)
		capabilities &= ~PERF_CAP_LBR_FORMAT;
	if (cpu->virtual) {
		capabilities &= ~(PERF_CAP_SMM_FREEZE | PERF_CAP_PEBS_BASELINE | PERF_CAP_PEBS_TIMING);
		pmu_info->pebs_counters &= GLOBAL_GENERAL_ALL;
	}
	pmu_info->metrics =
		(capabilities & PERF_CAP_METRICS) && (pmu_info->counters & GLOBAL_FIXED(FIXED_SLOTS));
	if (!pmu_info->metrics || is_intel_model_in(cpu, METEOR_LAKE) ||
	    (is_hybrid(cpu) && is_core_in(pmu_info->core, CORE(GLC)) &&
	     get_seeded_choice("hybrid-hides-metrics", 2)))
		capabilities &= ~PERF_CAP_METRICS;
	pmu_info->has_capabilities = features.ecx & CPUID_1_ECX_PDCM;
	pmu_info->capabilities = pmu_info->has_capabilities ? capabilities : 0;
}

static u64 find_select_bits(struct cpu *cpu, const struct intel_pmu_info *pmu_info, struct cpuid leaf)
{
	u32 ext_features = get_perfmon_ext_leaf(cpu, 0).ebx;
	u64 bits = BITS(31, 0) & ~EVTSEL_ANYTHREAD;

	if (pmu_info->version >= 3 && (!(leaf.edx & PERFMON_EDX_ANYTHREAD_DEPRECATED) ||
				       get_seeded_choice("deprecated-anythread-is-kept", 2)))
		bits |= EVTSEL_ANYTHREAD;
	if (pmu_info->tsx)
		bits |= EVTSEL_IN_TX | EVTSEL_IN_TXCP;
	if (pmu_info->capabilities & PERF_CAP_PEBS_BASELINE)
		bits |= EVTSEL_ADAPTIVE;
	if (pmu_info->arch_lbr && (intel_get_cpuid(cpu, CPUID_ARCH_LBR, 0).ecx & ARCH_LBR_ECX_EVENT_LOGGING))
		bits |= EVTSEL_LBR_LOG;
	if (ext_features & PERFMON_EXT_EBX_EQ)
		bits |= EVTSEL_EQ;
	if (ext_features & PERFMON_EXT_EBX_UMASK2)
		bits |= EVTSEL_UMASK2;
	return bits;
}

/* VirtualBox's MSR probe of a KX-U5581 found fewer and narrower general counters than CPUID enumerates. */
static void apply_kx5000_limits(const struct cpu *cpu, struct intel_pmu_info *pmu_info)
{
	if (!is_erratum_active(cpu, is_zhaoxin_kx5000(cpu), "zhaoxin") && !is_injected(cpu, &zhaoxin_fault))
		return;
	pmu_info->counters &= GLOBAL_FIXED_ALL | make_low_mask(KX5000_COUNTERS);
	pmu_info->general_width = KX5000_WIDTH;
}

static void init_pmu_info(struct cpu *cpu, struct intel_pmu_info *pmu_info)
{
	struct cpuid leaf = intel_get_cpuid(cpu, CPUID_PERFMON, 0);
	struct cpuid features = intel_get_cpuid(cpu, CPUID_STRUCTURED_FEATURES, 0);

	pmu_info->core = intel_get_core(cpu);
	pmu_info->version = FIELD_GET(PERFMON_EAX_VERSION, leaf.eax);
	pmu_info->counters = pmu_info->version ? find_counters(cpu, pmu_info, leaf) : 0;
	pmu_info->general_width = FIELD_GET(PERFMON_EAX_WIDTH, leaf.eax);
	pmu_info->fixed_width = FIELD_GET(PERFMON_EDX_FIXED_WIDTH, leaf.edx) ?: pmu_info->general_width;
	apply_kx5000_limits(cpu, pmu_info);
	pmu_info->absent_events = find_absent_events(cpu, leaf);
	pmu_info->tsx = features.ebx & (CPUID_7_EBX_HLE | CPUID_7_EBX_RTM);
	pmu_info->arch_lbr = features.edx & CPUID_7_EDX_ARCH_LBR;
	find_capabilities(cpu, pmu_info);
	pmu_info->select_bits = find_select_bits(cpu, pmu_info, leaf);
}

const struct intel_pmu_info *intel_get_pmu_info(struct cpu *cpu)
{
	static struct intel_pmu_info pmu_infos[MAX_CPUS];
	struct intel_pmu_info *pmu_info = &pmu_infos[cpu->index];

	if (!pmu_info->core)
		init_pmu_info(cpu, pmu_info);
	return pmu_info;
}

bool is_intel(struct cpu *cpu)
{
	return cpu->vendor == VENDOR_INTEL;
}

bool has_intel_pmu(struct cpu *cpu)
{
	return is_intel(cpu) && intel_get_pmu_info(cpu)->version;
}

void on_controls_changed(struct cpu *cpu)
{
	pebs_on_controls_changed(cpu);
	lbr_on_controls_changed(cpu);
	metrics_on_controls_changed(cpu);
	errata_on_controls_changed(cpu);
	event_errata_on_controls_changed(cpu);
	aak100_on_controls_changed(cpu);
	any_thread_on_controls_changed(cpu);
}

struct identity {
	u64 misc_enable;
};

u64 intel_get_misc_enable(const struct cpu *cpu)
{
	const struct identity *identity = unit_get_state(cpu, "intel_identity");

	return identity->misc_enable;
}

/* The branch trace store is not modelled, so MISC_ENABLE reports it as unavailable. */
static void identity_reset(struct cpu *cpu, void *self)
{
	const struct intel_pmu_info *pmu_info = intel_get_pmu_info(cpu);
	struct identity *identity = self;

	identity->misc_enable = MISC_ENABLE_FAST_STRINGS | MISC_ENABLE_BTS_UNAVAILABLE;
	if (pmu_info->version)
		identity->misc_enable |= MISC_ENABLE_PERFMON;
	if (!pmu_info->pebs_counters)
		identity->misc_enable |= MISC_ENABLE_PEBS_UNAVAILABLE;
}

static enum access_result identity_rdmsr(struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	const struct intel_pmu_info *pmu_info = intel_get_pmu_info(cpu);
	const struct identity *identity = self;

	switch (msr) {
	case MSR_MISC_ENABLE:
		return return_msr_value(value, identity->misc_enable);
	case MSR_PLATFORM_INFO:
		return return_msr_value(value, FIELD_PREP(PLATFORM_INFO_RATIO, TSC_HZ / BUS_HZ));
	case MSR_PERF_CAPABILITIES:
		return pmu_info->has_capabilities ? return_msr_value(value, pmu_info->capabilities)
						  : RAISE_GP;
	case MSR_SMI_COUNT:
		if (!cpu->virtual && is_core_in(pmu_info->core, CORE(MRM) | CORE(BNL) | CORES(ZXD, ZXE)))
			return RAISE_GP;
		return return_msr_value(value, (u32)events_get_total(cpu, EVS(SMI)));
	default:
		return UNHANDLED;
	}
}

static enum access_result identity_wrmsr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	struct identity *identity = self;

	(void)cpu;
	switch (msr) {
	case MSR_MISC_ENABLE:
		identity->misc_enable &= MISC_ENABLE_READ_ONLY;
		identity->misc_enable |= value & ~MISC_ENABLE_READ_ONLY;
		return HANDLED;
	case MSR_PLATFORM_INFO:
	case MSR_PERF_CAPABILITIES:
	case MSR_SMI_COUNT:
		return RAISE_GP;
	default:
		return UNHANDLED;
	}
}

UNIT(intel_identity, .size = sizeof(struct identity), .applies = is_intel, .reset = identity_reset,
     .rdmsr = identity_rdmsr, .wrmsr = identity_wrmsr);

REQUIRE_FOR_FILE(has_intel_pmu(cpu), "an Intel PMU");
