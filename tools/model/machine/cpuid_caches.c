#include "model/machine/cpuid_caches.h"

#include "model/core/cache.h"
#include "model/core/memory.h"
#include "model/machine/machine.h"

/* These fields belong to leaves 4 and 0x8000001d. */
#define CACHE_EAX_LEVEL	    BITS(7, 5)
#define CACHE_EAX_SELF_INIT BIT(8)
#define CACHE_EAX_SHARERS   BITS(25, 14)
#define CACHE_EAX_CORES	    BITS(31, 26)
#define CACHE_EBX_WAYS	    BITS(31, 22)

/* These fields belong to leaves 0x80000005 and 0x80000006. A TLB register has a code half and a data half. */
#define ONE_LINE_PER_TAG BIT(8)
#define L1_WAYS		 BITS(23, 16)
#define L1_KIB		 BITS(31, 24)
#define L1_TLB_WAYS	 BITS(15, 8)
#define OUTER_WAYS	 BITS(15, 12)
#define L2_KIB		 BITS(31, 16)
#define L3_HALF_MIB	 BITS(31, 18)
#define DATA_TLB	 BITS(31, 16)

#define EIGHT_WAYS FIELD_PREP(OUTER_WAYS, 6)

struct cpuid get_cache_parameters_leaf(const struct cpu *cpu, u32 subleaf)
{
	enum { DATA = 1, CODE, UNIFIED };
	static const struct {
		u32 type, level, bytes;
	} caches[] = { { DATA, 1, L1_BYTES },
		       { CODE, 1, L1_BYTES },
		       { UNIFIED, 2, L2_BYTES },
		       { UNIFIED, 3, L3_BYTES } };
	const struct topology *topology = machine_get_topology();

	if (subleaf >= ARRAY_SIZE(caches))
		return (struct cpuid){ 0 };
	const unsigned shared = caches[subleaf].level == 3 ? topology->package_shift : topology->core_shift;
	const unsigned cores =
		cpu->vendor == VENDOR_INTEL ? topology->package_shift - topology->core_shift : 0;

	return (struct cpuid){
		.eax = caches[subleaf].type | FIELD_PREP(CACHE_EAX_LEVEL, caches[subleaf].level) |
		       CACHE_EAX_SELF_INIT | FIELD_PREP(CACHE_EAX_SHARERS, make_low_mask(shared)) |
		       FIELD_PREP(CACHE_EAX_CORES, make_low_mask(cores)),
		.ebx = (LINE_BYTES - 1) | FIELD_PREP(CACHE_EBX_WAYS, CACHE_WAYS - 1),
		.ecx = caches[subleaf].bytes / LINE_BYTES / CACHE_WAYS - 1,
	};
}

static u32 encode_code_and_data_tlbs(u32 geometry)
{
	return FIELD_PREP(DATA_TLB, geometry) | geometry;
}

struct cpuid get_l1_sizes_leaf(const struct cpu *cpu)
{
	const u32 tlbs = encode_code_and_data_tlbs(FIELD_PREP(L1_TLB_WAYS, CACHE_WAYS) | L1_TLB_ENTRIES);
	const u32 l1 = FIELD_PREP(L1_KIB, L1_BYTES / KIB) | FIELD_PREP(L1_WAYS, CACHE_WAYS) |
		       ONE_LINE_PER_TAG | LINE_BYTES;

	return cpu->vendor == VENDOR_AMD ? (struct cpuid){ tlbs, tlbs, l1, l1 } : (struct cpuid){ 0 };
}

struct cpuid get_l2_l3_sizes_leaf(const struct cpu *cpu)
{
	const u32 tlbs = encode_code_and_data_tlbs(EIGHT_WAYS | L2_TLB_ENTRIES),
		  geometry = EIGHT_WAYS | ONE_LINE_PER_TAG | LINE_BYTES;
	const u32 l2 = FIELD_PREP(L2_KIB, L2_BYTES / KIB) | geometry;
	const u32 l3 = FIELD_PREP(L3_HALF_MIB, 2 * L3_BYTES / MIB) | geometry;

	return cpu->vendor == VENDOR_AMD ? (struct cpuid){ tlbs, tlbs, l2, l3 } : (struct cpuid){ .ecx = l2 };
}
