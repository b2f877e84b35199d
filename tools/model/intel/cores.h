/* Describes the properties of Intel and Zhaoxin cores that CPUID does not enumerate. */
#pragma once

#include "model/cpu.h"

/*
 * These are Intel's abbreviations. Each core family is in chronological order so that CORES() can select a
 * range.
 */
enum generation {
	UNKNOWN_CORE,
	MRM, /* Merom and Penryn */
	NHM, /* Nehalem and Westmere */
	SNB, /* Sandy and Ivy Bridge */
	HSW,
	BDW,
	SKL,
	ICL,
	GLC, /* Golden and Raptor Cove */
	RWC,
	LNC,
	CGC,

	BNL, /* Atom cores */
	SLM,
	GLM,
	GLP,
	TNT,
	GRT,
	CMT,
	SKT,
	DKT,

	ZXD, /* Zhaoxin */
	ZXE,
};

#define CORES(first, last) BITS(last, first)
#define CORE(only)	   BIT(only)

struct intel_core {
	u64 generation;	   /* CORE() bit */
	u64 capabilities;  /* PERF_CAPABILITIES */
	u64 pebs_counters; /* mask of counters that support PEBS */
	u64 low_skid;	   /* mask of counters with no PEBS arming delay */
	u64 pdist;	   /* mask of counters that record the overflowing event */
	u8 lbr_depth;	   /* entries in the legacy LBR stack */
	u8 slots_per_cycle;
	u8 bus_ratio; /* TSC ticks for each count of event 3C/01 */
};

/*
 * Returns the core description of `cpu`. An unknown model gets the defaults of its architectural PMU version.
 */
const struct intel_core *intel_get_core(const struct cpu *cpu);

static inline bool is_core_in(const struct intel_core *core, u64 generations)
{
	return generations & core->generation;
}

/* Returns true if `cpu` is an Intel family 6 CPU whose model is in the zero-terminated list `models`. */
bool is_intel_model_in(const struct cpu *cpu, const u8 *models);

bool is_zhaoxin_kx5000(const struct cpu *cpu);

#define MODELS(...) ((const u8[]){ __VA_ARGS__, 0 })
