/* This header identifies a CPU. The model number determines only event encodings, LBR depth and errata. */
#pragma once

#include "cpu/x86.h"

/* This is the PMU architecture. Hygon implements AMD's, and Zhaoxin implements Intel's. */
enum architecture { ARCH_UNKNOWN, ARCH_AMD, ARCH_INTEL };

/* Core generations are in chronological order within each product line, so that ranges can be compared. */
enum core {
	CORE_UNKNOWN,

	CORE_K10,
	CORE_BULLDOZER,
	CORE_ZEN1,
	CORE_ZEN2,
	CORE_ZEN3,
	CORE_ZEN4,
	CORE_ZEN5,

	CORE_NEHALEM,
	CORE_WESTMERE,
	CORE_SANDY_BRIDGE,
	CORE_IVY_BRIDGE,
	CORE_HASWELL,
	CORE_BROADWELL,
	CORE_SKYLAKE,
	CORE_ICE_LAKE,
	CORE_GOLDEN_COVE,
	CORE_REDWOOD_COVE,
	CORE_LION_COVE,
	CORE_COUGAR_COVE,

	CORE_SILVERMONT,
	CORE_GOLDMONT,
	CORE_GOLDMONT_PLUS,
	CORE_TREMONT,
	CORE_GRACEMONT,
	CORE_CRESTMONT,
	CORE_SKYMONT,
	CORE_DARKMONT,

	CORE_COUNT
};

struct cpu_info {
	char vendor[13];
	char brand[49];
	enum architecture architecture;
	unsigned family, model, stepping;
	u32 core_type; /* from Intel's CPUID leaf 0x1A or AMD's leaf 0x80000026; otherwise 0 */
	enum core core;
	u32 microcode;
	bool hypervisor;
	bool has_precise_retire; /* AMD's PreciseRetirePmc2Manual: counter 2 has the PREC_RET bit */
};

/* A CPUID reader is cpuid() in the kernel, and a mock in unit tests. */
typedef struct cpuid cpuid_reader(u32 leaf, u32 subleaf);

/* Fills `cpu_info` from CPUID. The microcode revision stays 0, because it is read from an MSR. */
void cpu_info_identify(struct cpu_info *cpu_info, cpuid_reader *read);

const char *core_get_name(enum core core);

static inline bool core_is_between(const struct cpu_info *cpu_info, enum core first, enum core last)
{
	return cpu_info->core >= first && cpu_info->core <= last;
}

static inline bool core_is_atom(const struct cpu_info *cpu_info)
{
	return core_is_between(cpu_info, CORE_SILVERMONT, CORE_DARKMONT);
}
