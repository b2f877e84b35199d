/*
 * Under the hazard `hypervisor`, filters an Intel CPU's CPUID to match the virtual PMU of KVM in Linux 6.12.
 */
#include "model/intel/pmu_info.h"

#define KVM_VERSION	     2
#define KVM_GENERAL_COUNTERS 8
#define KVM_FIXED_COUNTERS   3
#define KVM_EVENTS	     7

#define ICE_LAKE_SERVERS MODELS(0x6a, 0x6c)

static u32 clamp_field(u32 reg, u64 field, u64 max_value)
{
	return (reg & ~field) | FIELD_PREP(field, min_u64(FIELD_GET(field, reg), max_value));
}

/* KVM exposes no PMU on a hybrid host. */
static bool is_host_hybrid(const struct cpu *cpu)
{
	return get_profile_cpuid(cpu, CPUID_STRUCTURED_FEATURES, 0).edx & CPUID_7_EDX_HYBRID;
}

/* Guest PEBS requires a host CPU that writes records through the extended page tables. */
static bool has_guest_pebs(const struct cpu *cpu)
{
	return !is_host_hybrid(cpu) && (is_intel_model_in(cpu, ICE_LAKE_SERVERS) ||
					is_core_in(intel_get_core(cpu), CORES(GLC, LNC) | CORES(CMT, SKT)));
}

static struct cpuid filter_perfmon_leaf(struct cpuid leaf)
{
	leaf.eax = clamp_field(leaf.eax, PERFMON_EAX_VERSION, KVM_VERSION);
	leaf.eax = clamp_field(leaf.eax, PERFMON_EAX_COUNTERS, KVM_GENERAL_COUNTERS);
	leaf.eax = clamp_field(leaf.eax, PERFMON_EAX_EVENTS, KVM_EVENTS);
	leaf.ebx &= make_low_mask(KVM_EVENTS);
	leaf.ecx = 0;
	leaf.edx = clamp_field(leaf.edx, PERFMON_EDX_FIXED_COUNTERS, KVM_FIXED_COUNTERS);
	leaf.edx |= leaf.eax ? PERFMON_EDX_ANYTHREAD_DEPRECATED : 0;
	return leaf;
}

static void filter_cpuid(const struct cpu *cpu, u32 leaf, u32 subleaf, struct cpuid *value)
{
	if (cpu->vendor != VENDOR_INTEL || !cpu->virtual)
		return;
	switch (leaf) {
	case CPUID_FEATURES:
		if (has_guest_pebs(cpu))
			break;
		value->ecx &= ~(CPUID_1_ECX_DTES64 | (is_host_hybrid(cpu) ? CPUID_1_ECX_PDCM : 0));
		value->edx &= ~CPUID_1_EDX_DS;
		break;
	case CPUID_STRUCTURED_FEATURES:
		if (subleaf == 0)
			value->edx &=
				~(CPUID_7_EDX_HYBRID | CPUID_7_EDX_ARCH_LBR | CPUID_7_EDX_TSX_FORCE_ABORT);
		if (subleaf == 1)
			value->eax &= ~CPUID_7_1_EAX_PERFMON_EXT;
		break;
	case CPUID_PERFMON:
		*value = is_host_hybrid(cpu) ? (struct cpuid){ 0 } : filter_perfmon_leaf(*value);
		break;
	case CPUID_HYBRID:
	case CPUID_ARCH_LBR:
	case CPUID_PERFMON_EXT:
		*value = (struct cpuid){ 0 };
		break;
	default:
		break;
	}
}

UNIT(intel_kvm, .cpuid = filter_cpuid);
