/* These tests cover the coverage gaps of AMD CPUs that the model cannot simulate. */
#include "pmu/pmu.h"

#include "case.h"

static struct pmu create_zen3_pmu(void)
{
	struct pmu pmu = { .cpu_info = { .core = CORE_ZEN3, .family = 0x19 },
			   .present = 0x3f,
			   .usable = 0x3f,
			   .ibs = true,
			   .brs = true };

	for (unsigned event = 0; event < EV_COUNT; event++)
		pmu.event[event].counters = pmu.present;
	return pmu;
}

static void assert_single_gap(struct pmu pmu, const char *feature, enum gap_cause cause, bool is_blocking)
{
	amd_find_gaps(&pmu);
	assert_int_equal(pmu.gaps.count, 1);
	assert_string_equal(pmu.gaps.list[0].feature, feature);
	assert_int_equal(pmu.gaps.list[0].cause, cause);
	assert_int_equal(pmu.gaps.list[0].is_blocking, is_blocking);
}

CASE(reports_unusable_features_as_blocking_gaps)
{
	struct pmu busy_counter = create_zen3_pmu(), busy_lvt = busy_counter, new_family = busy_counter;

	busy_counter.firmware_counters = BIT(0);
	busy_counter.usable &= ~BIT(0);
	assert_single_gap(busy_counter, "brs", GAP_FIRMWARE, true);
	busy_lvt.amd.ibs_lvt_is_busy = true;
	assert_single_gap(busy_lvt, "ibs", GAP_FIRMWARE, true);
	new_family.cpu_info.family = 0x1b;
	assert_single_gap(new_family, "brs", GAP_PMUTEST, true);
}

CASE(reports_minor_gaps_as_nonblocking)
{
	struct pmu hidden_ibs = create_zen3_pmu(), no_encoding = hidden_ibs, unknown_core = hidden_ibs;

	hidden_ibs.ibs = false;
	hidden_ibs.amd.ibs_caps = 0x3ff;
	assert_single_gap(hidden_ibs, "ibs", GAP_FIRMWARE, false);
	no_encoding.event[EV_FAR].counters = 0;
	assert_single_gap(no_encoding, "events", GAP_PMUTEST, false);
	unknown_core.cpu_info.core = CORE_UNKNOWN;
	assert_single_gap(unknown_core, "errata", GAP_PMUTEST, false);
}
