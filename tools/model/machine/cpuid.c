/*
 * Builds the guest's CPUID leaves from the profile's identity and PMU, QEMU's instruction set, and the
 * model's caches.
 */
#include "model/machine/cpuid.h"

#include <string.h>

#include "model/machine/cpuid_caches.h"
#include "model/machine/machine.h"
#include "model/machine/units.h"
#include "model/qemu/qemu.h"
#include "pmu/amd/regs.h"
#include "pmu/intel/regs.h"

#define SIGNATURE_STEPPING   BITS(3, 0)
#define SIGNATURE_MODEL	     BITS(7, 4)
#define SIGNATURE_FAMILY     BITS(11, 8)
#define SIGNATURE_EXT_MODEL  BITS(19, 16)
#define SIGNATURE_EXT_FAMILY BITS(27, 20)

/* MONITOR is hidden because QEMU's MWAIT does not wait on a machine with more than one CPU. */
#define FEATURES_ECX_MONITOR	  BIT(3)
#define FEATURES_ECX_NEED_XSAVE	  (BIT(12) | BITS(29, 26)) /* FMA, XSAVE, OSXSAVE, AVX, F16C */
#define FEATURES_ECX_HYPERVISOR	  BIT(31)
#define FEATURES_ECX_FROM_PROFILE (CPUID_1_ECX_DTES64 | CPUID_1_ECX_PDCM | FEATURES_ECX_X2APIC)
#define STRUCTURED_EDX_FROM_PROFILE                                                        \
	(CPUID_7_EDX_RTM_ALWAYS_ABORT | CPUID_7_EDX_TSX_FORCE_ABORT | CPUID_7_EDX_HYBRID | \
	 CPUID_7_EDX_ARCH_LBR)

#define EXTENDED_ECX_SVM	 BIT(2)
#define EXTENDED_ECX_TOPOEXT	 BIT(22)
#define EXTENDED_ECX_OF_INTEL	 (BIT(0) | BIT(5) | BIT(8))		      /* LAHF, LZCNT, PREFETCHW */
#define EXTENDED_EDX_OF_INTEL	 (BIT(11) | BIT(20) | BITS(27, 26) | BIT(29)) /* SYSCALL, NX, 1G, RDTSCP, LM */
#define EXTENDED_EDX_3DNOW	 BITS(31, 30)
#define EXTENDED_ECX_NOT_VIRTUAL (AMD_FEATURES_ECX_EXT_APIC | AMD_FEATURES_ECX_IBS)
#define EXTENDED_ECX_FROM_PROFILE \
	(EXTENDED_ECX_NOT_VIRTUAL | AMD_FEATURES_ECX_PERFCTR_CORE | EXTENDED_ECX_TOPOEXT)
#define CAPACITY_EBX_FROM_PROFILE (AMD_CAPACITY_EBX_IRPERF | AMD_CAPACITY_EBX_BRS)
#define CAPACITY_ECX_ID_BITS	  BITS(15, 12)
#define TOPOLOGY_EBX_THREADS	  BITS(15, 8)

#define DESCRIPTORS_SEE_LEAF_4 0xff01

struct cpuid get_profile_cpuid(const struct cpu *cpu, u32 leaf, u32 subleaf)
{
	for (size_t i = 0; i < cpu->core_type->leaf_count; i++)
		if (cpu->core_type->leaves[i].leaf == leaf && cpu->core_type->leaves[i].subleaf == subleaf)
			return cpu->core_type->leaves[i].value;
	return (struct cpuid){ 0 };
}

void cpuid_identify_cpu(struct cpu *cpu)
{
	const struct cpuid vendor = get_profile_cpuid(cpu, LEAF_VENDOR, 0);
	const u32 signature = get_profile_cpuid(cpu, LEAF_FEATURES, 0).eax;
	const bool amd = !memcmp(&vendor.ebx, "Auth", 4) || !memcmp(&vendor.ebx, "Hygo", 4);

	cpu->vendor = amd ? VENDOR_AMD : VENDOR_INTEL;
	cpu->family = FIELD_GET(SIGNATURE_FAMILY, signature);
	cpu->model = FIELD_GET(SIGNATURE_MODEL, signature);
	cpu->stepping = FIELD_GET(SIGNATURE_STEPPING, signature);
	if (cpu->family >= 6)
		cpu->model |= FIELD_GET(SIGNATURE_EXT_MODEL, signature) << 4;
	if (cpu->family == 0xf)
		cpu->family += FIELD_GET(SIGNATURE_EXT_FAMILY, signature);
}

/* Without QEMU, as in catalog_check(), only the bits that come from the profile are set. */
static struct cpuid read_qemu_leaf(const struct cpu *cpu, u32 leaf, u32 subleaf)
{
	return cpu->qemu ? qemu_get_cpuid(cpu->qemu, leaf, subleaf) : (struct cpuid){ 0 };
}

static u32 merge_bits(u32 qemu_value, u32 profile_value, u32 profile_mask)
{
	return (qemu_value & ~profile_mask) | (profile_value & profile_mask);
}

static struct cpuid get_features_leaf(const struct cpu *cpu)
{
	const struct cpuid profile_value = get_profile_cpuid(cpu, LEAF_FEATURES, 0);
	struct cpuid value = read_qemu_leaf(cpu, LEAF_FEATURES, 0);

	value.eax = profile_value.eax;
	value.ecx = merge_bits(value.ecx, profile_value.ecx, FEATURES_ECX_FROM_PROFILE) &
		    ~(FEATURES_ECX_MONITOR | FEATURES_ECX_HYPERVISOR);
	value.edx = merge_bits(value.edx, profile_value.edx, CPUID_1_EDX_DS);
	if (get_profile_cpuid(cpu, LEAF_VENDOR, 0).eax < LEAF_XSAVE)
		value.ecx &= ~FEATURES_ECX_NEED_XSAVE;
	if (cpu->virtual)
		value.ecx |= FEATURES_ECX_HYPERVISOR;
	return value;
}

static struct cpuid get_structured_features_leaf(const struct cpu *cpu, u32 subleaf)
{
	const struct cpuid profile_value = get_profile_cpuid(cpu, LEAF_STRUCTURED_FEATURES, subleaf);
	struct cpuid value = read_qemu_leaf(cpu, LEAF_STRUCTURED_FEATURES, subleaf);

	if (subleaf == 0) {
		value.eax = MAX(value.eax, MIN(profile_value.eax, 1));
		value.ebx = merge_bits(value.ebx, profile_value.ebx, CPUID_7_EBX_RTM);
		value.edx = merge_bits(value.edx, profile_value.edx, STRUCTURED_EDX_FROM_PROFILE);
	} else if (subleaf == 1) {
		value.eax = merge_bits(value.eax, profile_value.eax, CPUID_7_1_EAX_PERFMON_EXT);
	}
	return value;
}

static struct cpuid get_basic_leaf(const struct cpu *cpu, u32 leaf, u32 subleaf)
{
	const bool intel = cpu->vendor == VENDOR_INTEL;
	const struct cpuid zero_leaf = { 0 };

	switch (leaf) {
	case LEAF_VENDOR:
	case CPUID_PERFMON:
	case CPUID_HYBRID:
	case LEAF_ARCH_LBR:
		return get_profile_cpuid(cpu, leaf, 0);
	case CPUID_PERFMON_EXT:
		return get_profile_cpuid(cpu, leaf, subleaf);
	case LEAF_FEATURES:
		return get_features_leaf(cpu);
	case LEAF_STRUCTURED_FEATURES:
		return get_structured_features_leaf(cpu, subleaf);
	case LEAF_DESCRIPTORS:
		return intel ? (struct cpuid){ .eax = DESCRIPTORS_SEE_LEAF_4 } : zero_leaf;
	case LEAF_CACHES:
		return intel ? get_cache_parameters_leaf(cpu, subleaf) : zero_leaf;
	case LEAF_POWER:
	case LEAF_TOPOLOGY:
	case LEAF_XSAVE:
		return read_qemu_leaf(cpu, leaf, subleaf);
	case LEAF_TOPOLOGY_V2:
		return read_qemu_leaf(cpu, LEAF_TOPOLOGY, subleaf);
	case LEAF_TSC: /* The crystal clock also drives the APIC timer, which QEMU runs at TSC_HZ. */
		return intel ? (struct cpuid){ 1, 1, TSC_HZ, 0 } : zero_leaf;
	case LEAF_FREQUENCY:
		return intel ? (struct cpuid){ TSC_HZ / 1000000, TSC_HZ / 1000000, 100, 0 } : zero_leaf;
	default:
		return zero_leaf;
	}
}

static struct cpuid get_extended_features_leaf(const struct cpu *cpu)
{
	struct cpuid value = read_qemu_leaf(cpu, CPUID_AMD_FEATURES, 0);

	if (cpu->vendor == VENDOR_INTEL)
		return (struct cpuid){ .ecx = value.ecx & EXTENDED_ECX_OF_INTEL,
				       .edx = value.edx & EXTENDED_EDX_OF_INTEL };
	value.eax = get_profile_cpuid(cpu, LEAF_FEATURES, 0).eax;
	value.ecx = merge_bits(value.ecx, get_profile_cpuid(cpu, CPUID_AMD_FEATURES, 0).ecx,
			       EXTENDED_ECX_FROM_PROFILE);
	value.ecx &= ~(EXTENDED_ECX_SVM | (cpu->virtual ? EXTENDED_ECX_NOT_VIRTUAL : 0));
	value.edx &= ~EXTENDED_EDX_3DNOW;
	return value;
}

static struct cpuid get_brand_leaf(unsigned index)
{
	struct cpuid text[3] = { 0 };

	g_snprintf((char *)text, sizeof(text), "PMU model %s", machine_get_profile()->entry.name);
	return text[index];
}

static struct cpuid get_capacity_leaf(const struct cpu *cpu)
{
	const struct topology *topology = machine_get_topology();
	const u32 profile_value = cpu->virtual ? 0 : get_profile_cpuid(cpu, CPUID_AMD_CAPACITY, 0).ebx;
	struct cpuid value = { .eax = read_qemu_leaf(cpu, CPUID_AMD_CAPACITY, 0).eax };

	if (cpu->vendor == VENDOR_AMD) {
		value.ebx = profile_value & CAPACITY_EBX_FROM_PROFILE;
		value.ecx = (topology->package_threads - 1) |
			    FIELD_PREP(CAPACITY_ECX_ID_BITS, topology->package_shift);
	}
	return value;
}

/* The data fabric and memory controller counters are not modelled. */
static struct cpuid get_amd_perfmon_leaf(const struct cpu *cpu)
{
	const struct cpuid profile_value = get_profile_cpuid(cpu, CPUID_AMD_PERFMON, 0);

	if (cpu->virtual)
		return (struct cpuid){ .eax = profile_value.eax & AMD_PERFMON_EAX_V2,
				       .ebx = profile_value.ebx & AMD_PERFMON_EBX_COUNTERS };
	return (struct cpuid){ .eax = profile_value.eax,
			       .ebx = profile_value.ebx &
				      (AMD_PERFMON_EBX_COUNTERS | AMD_PERFMON_EBX_LBR_DEPTH) };
}

static struct cpuid get_amd_topology_leaf(const struct cpu *cpu)
{
	const struct topology *topology = machine_get_topology();
	const u32 core = (cpu->apic_id & make_low_mask(topology->package_shift)) >> topology->core_shift;

	return (struct cpuid){ cpu->apic_id,
			       core | FIELD_PREP(TOPOLOGY_EBX_THREADS, topology->core_threads - 1),
			       cpu->apic_id >> topology->package_shift, 0 };
}

static struct cpuid get_extended_leaf(const struct cpu *cpu, u32 leaf, u32 subleaf)
{
	const struct cpuid zero_leaf = { 0 };

	switch (leaf) {
	case CPUID_AMD_FEATURES:
		return get_extended_features_leaf(cpu);
	case LEAF_BRAND ... LEAF_BRAND + 2:
		return get_brand_leaf(leaf - LEAF_BRAND);
	case LEAF_L1:
		return get_l1_sizes_leaf(cpu);
	case LEAF_L2_L3:
		return get_l2_l3_sizes_leaf(cpu);
	case CPUID_AMD_CAPACITY:
		return get_capacity_leaf(cpu);
	case LEAF_IBS:
		return cpu->virtual ? zero_leaf : get_profile_cpuid(cpu, leaf, 0);
	case LEAF_AMD_CACHES:
		return get_cache_parameters_leaf(cpu, subleaf);
	case LEAF_AMD_TOPOLOGY:
		return get_amd_topology_leaf(cpu);
	case LEAF_AMD_FEATURES_2:
		return (struct cpuid){ .eax = cpu->virtual ? 0
							   : get_profile_cpuid(cpu, leaf, 0).eax &
								     FEATURES_2_EAX_PREC_RET };
	case CPUID_AMD_PERFMON:
		return get_amd_perfmon_leaf(cpu);
	default:
		return zero_leaf;
	}
}

static struct cpuid get_max_extended_leaf(const struct cpu *cpu)
{
	struct cpuid value =
		cpu->vendor == VENDOR_AMD ? get_profile_cpuid(cpu, LEAF_VENDOR, 0) : (struct cpuid){ 0 };

	/* Firmware needs the address size leaf, even if a partial dump omits it. */
	value.eax = MAX(get_profile_cpuid(cpu, LEAF_EXTENDED, 0).eax, CPUID_AMD_CAPACITY);
	return value;
}

static struct cpuid get_hypervisor_leaf(u32 leaf)
{
	struct cpuid value = { 0 };

	if (leaf == LEAF_HYPERVISOR) {
		value.eax = LEAF_HYPERVISOR + 1;
		g_strlcpy((char *)&value + sizeof(value.eax), "KVMKVMKVM", sizeof(value) - sizeof(value.eax));
	}
	return value;
}

struct cpuid get_guest_cpuid(struct cpu *cpu, u32 leaf, u32 subleaf)
{
	const u32 highest_basic = get_profile_cpuid(cpu, LEAF_VENDOR, 0).eax;
	struct cpuid value = { 0 };

	if (leaf <= highest_basic)
		value = get_basic_leaf(cpu, leaf, subleaf);
	else if (leaf == LEAF_EXTENDED)
		value = get_max_extended_leaf(cpu);
	else if (leaf > LEAF_EXTENDED && leaf <= get_max_extended_leaf(cpu).eax)
		value = get_extended_leaf(cpu, leaf, subleaf);
	else if (cpu->virtual && leaf >> 16 == LEAF_HYPERVISOR >> 16)
		value = get_hypervisor_leaf(leaf);
	/* Intel returns the highest basic leaf for an out-of-range leaf. */
	else if (cpu->vendor == VENDOR_INTEL)
		value = get_basic_leaf(cpu, highest_basic, subleaf);
	units_amend_cpuid(cpu, leaf, subleaf, &value);
	return value;
}
