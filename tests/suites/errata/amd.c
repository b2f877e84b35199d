#include "suites/errata/amd.h"

const char *require_zen(const struct pmu *pmu)
{
	if (pmu->cpu_info.architecture != ARCH_AMD || pmu->cpu_info.family < FAMILY_ZEN)
		return "needs an AMD Zen core";
	if (pmu->cpu_info.hypervisor)
		return "needs bare metal, since errata are not evaluated under a hypervisor";
	return require_counters(pmu);
}

const char *require_erratum(enum erratum_id id, const struct pmu *pmu)
{
	REQUIRE_MET(require_zen(pmu));
	REQUIRE(erratum_applies(id, &pmu->cpu_info), "needs a CPU model that has the erratum");
	return NULL;
}

bool is_significant_excess(const struct test *t, u64 symptoms, u64 control)
{
	return symptoms > control + get_statistical_margin(t, symptoms + control);
}

u64 count_attributable_symptoms(const struct test *t, enum erratum_id id, u64 symptoms, u64 control)
{
	if (!control && symptoms > 1 && erratum_applies(id, &t->pmu->cpu_info))
		return symptoms;
	return is_significant_excess(t, symptoms, control) ? symptoms : 0;
}
