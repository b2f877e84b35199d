/* Requirement functions for the tests that run only on Intel CPUs. */
#pragma once

#include "harness/measurement.h"
#include "pmu/intel/regs.h"

#define COUNTERS_4_TO_7 BITS(7, 4) /* Before Ice Lake, a P-core has these only with SMT disabled. */

#define NO_SIBLING "needs both threads of a core"

/* Zhaoxin CPUs have the same registers, but Zhaoxin publishes no specification to test them against. */
static inline const char *require_intel(const struct pmu *pmu)
{
	REQUIRE(intel_is_genuine(&pmu->cpu_info), "needs an Intel processor");
	return require_global_control(pmu);
}

static inline const char *require_intel_bare_metal(const struct pmu *pmu)
{
	REQUIRE_MET(require_intel(pmu));
	REQUIRE(!pmu->cpu_info.hypervisor, "needs bare metal; hypervisors do not virtualize this feature");
	return NULL;
}

/* Returns true if `trials` has enough clean windows. Otherwise, marks the test inconclusive. */
static inline bool check_clean_trials(struct test *t, const struct trials *trials)
{
	if (trials_classify(trials, 0) != COUNT_UNMEASURED)
		return true;
	mark_inconclusive(t, "%lu windows were free of SMIs and NMIs; %u of each of the 2 sizes are required",
			  trials_count_windows(trials), MIN_CLEAN_WINDOWS);
	return false;
}
