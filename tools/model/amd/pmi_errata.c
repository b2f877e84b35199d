/* Models the PMI errata: Zen 1 loses some PMIs, and early Zen 4 microcode sets reserved GlobalStatus bits. */
#include "model/amd/errata.h"
#include "model/counter_set.h"
#include "model/seed.h"
#include "model/unit.h"

#define LOST_PMI_ODDS		  16
#define RESERVED_STATUS_ODDS	  8
#define FIRST_RESERVED_STATUS_BIT 6
#define LAST_RESERVED_STATUS_BIT  57

ERRATUM(1023, "zen3",
	"overflow interrupts get lost while two counters have INT set, as on stepping B1 of Zen 1",
	{ 0x17, 0x01, 0x01, 2 });

static unsigned count_interrupting_counters(const struct cpu *cpu)
{
	unsigned count = 0;

	for_each_bit(counter_index, counters_get_running(cpu))
		count += counter_get_config(cpu, counter_index)->interrupt;
	return count;
}

static bool should_drop_pmi(struct cpu *cpu, G_GNUC_UNUSED void *self, G_GNUC_UNUSED unsigned counter_index)
{
	return has_erratum(cpu, &erratum_1023) && count_interrupting_counters(cpu) > 1 &&
	       is_one_in(cpu, LOST_PMI_ODDS);
}

static void set_reserved_status(struct cpu *cpu, G_GNUC_UNUSED void *self)
{
	if (has_reserved_status_erratum(cpu) && is_one_in(cpu, RESERVED_STATUS_ODDS))
		counters_change_status(
			cpu, 0,
			BIT(get_random_between(cpu, FIRST_RESERVED_STATUS_BIT, LAST_RESERVED_STATUS_BIT)));
}

static bool is_supported(struct cpu *cpu)
{
	return is_bare_zen(cpu);
}

UNIT(amd_pmi_errata, .applies = is_supported, .overflow = should_drop_pmi, .pmi = set_reserved_status);

REQUIRE_FOR_FILE(is_supported(cpu), "an AMD Zen CPU without a hypervisor");
