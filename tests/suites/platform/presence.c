/* Checks that the PMU advertised by CPUID exists, and reports which counters the firmware uses. */
#include "harness/measurement.h"
#include "suites/common/sources.h"
#include "workloads/workloads.h"

static const char *require_pmu(const struct pmu *pmu)
{
	return pmu->absent_reason ? require_counters(pmu) : NULL;
}

TEST(platform, registers, "No register that CPUID advertises raises #GP", .requirement = require_pmu,
     .source = SOURCE_COUNTERS)
{
	expect_bits(t, "faulting_msr", t->pmu->faulting_msr, 0);
}

TEST(platform, ownership, "The counters that the firmware uses, and the global control and status at entry",
     .requirement = require_pmu, .measurement_only = true)
{
	record_bits(t, "firmware", t->pmu->firmware_counters);
	record_bits(t, "usable", t->pmu->usable);
	if (t->pmu->global_ctrl) {
		record_bits(t, "global_ctrl", t->pmu->entry.global_ctrl);
		record_bits(t, "global_status", t->pmu->status_at_entry);
	}
}

TEST(platform, alive, "Every counter increments", .requirement = require_counters, .source = SOURCE_COUNTERS)
{
	struct counter_config config = make_any_event_config(t->pmu, t->pmu->usable, EVTSEL_ALL_RINGS);
	struct counts counts;
	bool all_increment = true;

	count_window(t->pmu, &config,
		     &(struct workload_run){ .workload = &countdown_workload, .iterations = 10000 }, &counts);
	for_each_counter(counter, config.counters) {
		set_config_context(t, &config, counter);
		all_increment &= expect_nonzero(t, "count", counts.values[counter]);
	}
	if (!all_increment && t->pmu->cpu_info.hypervisor)
		add_warning(
			t,
			"the host may be using a counter itself, as Linux does unless kernel.nmi_watchdog=0");
}
