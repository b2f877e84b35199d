/* The registry of PMU drivers. */
#include "pmu/pmu.h"

const struct pmu_driver *pmu_find_driver(enum architecture architecture)
{
	static const struct pmu_driver *const drivers[] = {
		[ARCH_AMD] = &amd_driver, [ARCH_INTEL] = &intel_driver
	};

	return drivers[architecture];
}
