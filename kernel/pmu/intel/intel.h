/* This header declares the Intel-specific part of struct pmu and the Intel driver's functions. */
#pragma once

#include "pmu/cpu_info.h"
#include "pmu/event.h"

#define INTEL_MAX_SAVED_MSRS 8

#define COUNTERS_0_TO_3 BITS(3, 0) /* P-cores limit many events to these general counters */

struct intel_pmu {
	u64 capabilities;     /* IA32_PERF_CAPABILITIES, or 0 */
	u32 arch_events;      /* a bit for each enum intel_arch_event that this core has */
	u64 select_bits;      /* PERFEVTSEL bits that CPUID enumerates */
	bool metrics;	      /* whether PERF_METRICS exists */
	bool tsx_force_abort; /* microcode uses counter 3 unless TSX transactions are forced to abort */

	/* These are valid if pmu->lbr is set. */
	unsigned lbr_format; /* enum lbr_format */
	unsigned lbr_depth;

	/*
	 * These are valid if pmu->pebs is set. Before Ice Lake, some events have a different PEBS encoding.
	 */
	unsigned pebs_format; /* enum pebs_format */
	bool pebs_adaptive;
	u64 pebs_counters;
	struct event precise[EV_COUNT];
	struct debug_store *store;

	char pebs_skip_reason[80]; /* skip reason if pmu->pebs is clear */

	/*
	 * These are the initial values of the MSRs that tests may change. The driver's reset restores them.
	 */
	unsigned saved_msr_count;
	struct {
		u32 msr;
		u64 value;
	} saved_msrs[INTEL_MAX_SAVED_MSRS];
};

struct event_plan;
struct event_spec;
struct pmu;
struct text;

extern const struct pmu_driver intel_driver;
extern const struct lbr_driver intel_legacy_lbr_driver, intel_arch_lbr_driver;

/* These implement operations of struct pmu_driver. */
void intel_find_gaps(struct pmu *pmu);
bool intel_plan_event(const struct event_spec *spec, const struct pmu *pmu, struct event_plan *plan,
		      struct text *error);

/* An MSR reader is rdmsr_safe() in the kernel, and a mock in unit tests. */
typedef bool msr_reader(u32 msr, u64 *value);

/* Enumerates the PMU of the CPU in pmu->cpu_info through `read_cpuid` and `read_msr`. */
void intel_discover(struct pmu *pmu, cpuid_reader *read_cpuid, msr_reader *read_msr);

/* These steps of intel_discover() fill pmu->event and, if the CPU has PEBS, pmu->intel.precise. */
void intel_find_events(struct pmu *pmu);
void intel_find_precise_events(struct pmu *pmu);

/*
 * Returns false for Zhaoxin, which has Intel's registers but different events and no model-specific features.
 */
bool intel_is_genuine(const struct cpu_info *cpu_info);

#define INTEL_EVENT(event, umask) ((u64)(umask) << 8 | (event))
