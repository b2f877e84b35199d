/* Defines a profile for one CPU model of each Zen generation. */
#include "model/machine/cpuid.h"
#include "model/registry.h"
#include "pmu/amd/regs.h"

#define TOPOLOGY_EXTENSIONS BIT(22)
#define ZEN_FEATURES                                                                        \
	(AMD_FEATURES_ECX_EXT_APIC | AMD_FEATURES_ECX_IBS | AMD_FEATURES_ECX_PERFCTR_CORE | \
	 TOPOLOGY_EXTENSIONS)

#define SIX_COUNTERS_16_RECORDS 0x106

/* clang-format off */
#define ZEN(signature, highest_leaf, highest_extended_leaf, features, capacity, ibs, perfmon, features_2)            \
	.core_types = { LEAVES(                                                                               \
		{ LEAF_VENDOR, 0, { highest_leaf, 0x68747541, 0x444d4163, 0x69746e65 } }, /* AuthenticAMD */ \
		{ LEAF_FEATURES, 0, { .eax = (signature), .ecx = (features) } },                         \
		{ LEAF_EXTENDED, 0, { .eax = (highest_extended_leaf) } },                                \
		{ CPUID_AMD_FEATURES, 0, { .ecx = ZEN_FEATURES } },                                      \
		{ CPUID_AMD_CAPACITY, 0, { .ebx = AMD_CAPACITY_EBX_IRPERF | (capacity) } },              \
		{ LEAF_IBS, 0, { .eax = (ibs) } },                                                       \
		{ LEAF_AMD_FEATURES_2, 0, { .eax = (features_2) } },                                     \
		{ CPUID_AMD_PERFMON, 0, { .eax = (perfmon), .ebx = (perfmon) ? SIX_COUNTERS_16_RECORDS : 0 } }) }
/* clang-format on */

#define PERFMON_V2 (AMD_PERFMON_EAX_V2 | AMD_PERFMON_EAX_LBR_V2 | AMD_PERFMON_EAX_FREEZE)

PROFILE(zen1, "zen1", "AMD Ryzen 1000 (Summit Ridge, stepping B1), with IBS enabled by firmware",
	.microcode = 0x08001138, ZEN(0x800f11, 0xd, 0x8000001f, 0, 0, 0x3ff, 0, 0));
PROFILE(zen2, "zen2", "AMD EPYC 7002 (Rome): IBS", .microcode = 0x0830107a,
	ZEN(0x830f10, 0x10, 0x80000020, 0, 0, 0x3ff, 0, 0));
PROFILE(zen3, "zen3", "AMD EPYC 7003 (Milan): IBS, BRS", .microcode = 0x0a0011d1,
	ZEN(0xa00f11, 0x10, 0x80000023, 0, AMD_CAPACITY_EBX_BRS, 0x3ff, 0, 0));
PROFILE(zen4, "zen4", "AMD EPYC 9004 (Genoa), early microcode: PerfMonV2, IBS, LBRv2",
	.microcode = 0x0a101116,
	ZEN(0xa10f11, 0x10, 0x80000028, FEATURES_ECX_X2APIC, 0, 0xbff, PERFMON_V2, 0));
PROFILE(zen5, "zen5", "AMD EPYC 9005 (Turin): PerfMonV2, IBS with a latency filter, LBRv2, PREC_RET",
	.microcode = 0x0b002116,
	ZEN(0xb00f21, 0x10, 0x80000028, FEATURES_ECX_X2APIC, 0, 0x81bff, PERFMON_V2,
	    FEATURES_2_EAX_PREC_RET));
