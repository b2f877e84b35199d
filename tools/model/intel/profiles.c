/* Defines profiles of Intel CPU models by the CPUID leaves that describe their PMUs. */
#include "model/intel/pmu_info.h"

/* clang-format off */
#define IDENTITY(last_leaf, signature)                                                           \
	{ 0, 0, { last_leaf, 0x756e6547, 0x6c65746e, 0x49656e69 } }, /* "GenuineIntel" */        \
	{ CPUID_FEATURES, 0, { signature, 0, CPUID_1_ECX_DTES64 | CPUID_1_ECX_PDCM, CPUID_1_EDX_DS } }, \
	{ 0x80000000, 0, { .eax = 0x80000008 } }

#define FEATURES(ebx, edx) { CPUID_STRUCTURED_FEATURES, 0, { 1, ebx, 0, edx } }

/* All counters are 48 bits wide. */
#define PERFMON(version, general, fixed, events, absent)                                          \
	{ CPUID_PERFMON, 0, {                                                                     \
		FIELD_PREP(PERFMON_EAX_VERSION, version) | FIELD_PREP(PERFMON_EAX_COUNTERS, general) | \
		FIELD_PREP(PERFMON_EAX_WIDTH, 48) | FIELD_PREP(PERFMON_EAX_EVENTS, events),       \
		absent,                                                                           \
		(version) >= 5 ? BIT(fixed) - 1 : 0,                                              \
		(fixed) | FIELD_PREP(PERFMON_EDX_FIXED_WIDTH, 48) |                               \
		((version) >= 5 ? PERFMON_EDX_ANYTHREAD_DEPRECATED : 0) } }

#define CORE_TYPE(type, native) { CPUID_HYBRID, 0, { .eax = FIELD_PREP(HYBRID_EAX_CORE_TYPE, type) | (native) } }

/* Enumerates LBR depths 8, 16 and 32, every filter and every LBR_INFO field. */
#define ARCH_LBR(linear, logging) \
	{ CPUID_ARCH_LBR, 0, { 0x0b | ARCH_LBR_EAX_DEEP_C_RESET | (linear), BITS(2, 0), BITS(2, 0) | (logging), 0 } }

#define PERFMON_EXT(features, general, fixed, events)                                                    \
	{ CPUID_STRUCTURED_FEATURES, 1, { .eax = CPUID_7_1_EAX_PERFMON_EXT } },                  \
	{ CPUID_PERFMON_EXT, 0, { BIT(0) | BIT(PERFMON_EXT_COUNTERS) | BIT(PERFMON_EXT_EVENTS),  \
				  features, 0, 0 } },                                            \
	{ CPUID_PERFMON_EXT, PERFMON_EXT_COUNTERS, { general, fixed, 0, 0 } },                   \
	{ CPUID_PERFMON_EXT, PERFMON_EXT_EVENTS, { .eax = (events) } }

#define V6_FEATURES     (PERFMON_EXT_EBX_UMASK2 | PERFMON_EXT_EBX_EQ)
#define HYBRID_FEATURES FEATURES(0, CPUID_7_EDX_HYBRID | CPUID_7_EDX_ARCH_LBR)
#define ALDER_LAKE      IDENTITY(0x20, 0x90672), HYBRID_FEATURES, PERFMON(5, 6, 3, 7, 0)
#define METEOR_LAKE     IDENTITY(0x23, 0xa06a4), HYBRID_FEATURES, PERFMON(5, 8, 3, 7, 0)
#define LUNAR_LAKE      IDENTITY(0x23, 0xb06d1), HYBRID_FEATURES, \
			PERFMON(6, 8, 3, 13, BIT(ARCH_EVENT_SLOTS) | BIT(ARCH_EVENT_BAD_SPECULATION))

#define IVY_BRIDGE(general) LEAVES(IDENTITY(0x0d, 0x306a9), PERFMON(3, general, 3, 7, 0))
#define BROADWELL(general)  LEAVES(IDENTITY(0x14, 0x40671), PERFMON(3, general, 3, 7, 0))
#define SKYLAKE(general)    LEAVES(IDENTITY(0x16, 0x506e3), FEATURES(CPUID_7_EBX_RTM, CPUID_7_EDX_TSX_FORCE_ABORT), \
				   PERFMON(4, general, 3, 7, 0))

PROFILE(ivybridge, "ivybridge", "Intel Core i7-3770: PMU version 3, PEBS format 1, 16 LBRs",
	.microcode = 0x21, .core_types = { IVY_BRIDGE(4) });

PROFILE(ivybridge_8, "ivybridge-8", "Intel Core i7-3770 with SMT disabled: 8 general counters",
	.microcode = 0x21, .core_types = { IVY_BRIDGE(8) });

PROFILE(haswell, "haswell", "Intel Core i7-4770: PMU version 3, PEBS format 2, 16 LBRs",
	.microcode = 0x28,
	.core_types = { LEAVES(IDENTITY(0x0d, 0x306c3), PERFMON(3, 4, 3, 7, 0)) });

PROFILE(broadwell, "broadwell", "Intel Core i7-5775C: as Haswell, with other errata",
	.microcode = 0x22, .core_types = { BROADWELL(4) });

PROFILE(broadwell_8, "broadwell-8", "Intel Core i7-5775C with SMT disabled: 8 general counters",
	.microcode = 0x22, .core_types = { BROADWELL(8) });

PROFILE(skylake, "skylake", "Intel Core i7-6700K: PMU version 4, PEBS format 3, 32 LBRs",
	.microcode = 0xd6, .core_types = { SKYLAKE(4) });

PROFILE(skylake_8, "skylake-8", "Intel Core i7-6700K with SMT disabled: 8 general counters",
	.microcode = 0xd6, .core_types = { SKYLAKE(8) });

PROFILE(icelake, "icelake", "Intel Xeon Gold 6338: PMU version 5, adaptive PEBS, top-down metrics",
	.microcode = 0xd0003e7,
	.core_types = { LEAVES(IDENTITY(0x1b, 0x606a6), FEATURES(CPUID_7_EBX_RTM, 0), PERFMON(5, 8, 4, 8, 0)) });

PROFILE(sapphirerapids, "sapphirerapids", "Intel Xeon Platinum 8480+: as Ice Lake, with architectural LBR",
	.microcode = 0x2b000620,
	.core_types = { LEAVES(IDENTITY(0x20, 0x806f8), FEATURES(0, CPUID_7_EDX_ARCH_LBR), PERFMON(5, 8, 4, 8, 0),
			  ARCH_LBR(0, 0)) });

PROFILE(alderlake, "alderlake", "Intel Core i9-12900K: alternating Golden Cove and Gracemont cores",
	.microcode = 0x3a,
	.core_types = { LEAVES(ALDER_LAKE, CORE_TYPE(CORE_TYPE_CORE, 1), ARCH_LBR(0, 0)),
		   LEAVES(ALDER_LAKE, CORE_TYPE(CORE_TYPE_ATOM, 1), ARCH_LBR(ARCH_LBR_EAX_LIP, 0)) });

PROFILE(meteorlake, "meteorlake", "Intel Core Ultra 7 155H: alternating Redwood Cove and Crestmont cores",
	.microcode = 0x24,
	.core_types = { LEAVES(METEOR_LAKE, CORE_TYPE(CORE_TYPE_CORE, 2), PERFMON_EXT(0, 0xff, 0x0f, 0xdff), ARCH_LBR(0, 0)),
		   LEAVES(METEOR_LAKE, CORE_TYPE(CORE_TYPE_ATOM, 2), PERFMON_EXT(0, 0xff, 0x07, 0x7f),
			  ARCH_LBR(ARCH_LBR_EAX_LIP, 0)) });

PROFILE(lunarlake, "lunarlake", "Intel Core Ultra 9 288V: PMU version 6, alternating Lion Cove and Skymont cores",
	.microcode = 0x123,
	.core_types = { LEAVES(LUNAR_LAKE, CORE_TYPE(CORE_TYPE_CORE, 3), PERFMON_EXT(V6_FEATURES, 0x3ff, 0x0f, 0x1dff),
			  ARCH_LBR(0, ARCH_LBR_ECX_EVENT_LOGGING)),
		   LEAVES(LUNAR_LAKE, CORE_TYPE(CORE_TYPE_ATOM, 3), PERFMON_EXT(V6_FEATURES, 0xff, 0x77, 0x1f7f),
			  ARCH_LBR(ARCH_LBR_EAX_LIP, ARCH_LBR_ECX_EVENT_LOGGING)) });

PROFILE(goldmont, "goldmont", "Intel Atom C3958: PMU version 4, PEBS on one counter, overcounts far transfers",
	.microcode = 0x3e,
	.core_types = { LEAVES(IDENTITY(0x15, 0x506f1), PERFMON(4, 4, 3, 7, 0)) });
/* clang-format on */
