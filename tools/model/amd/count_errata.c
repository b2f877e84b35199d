/* Models the errata of family 15h and 16h that corrupt a counter's value. */
#include "model/amd/errata.h"
#include "model/amd/events.h"
#include "model/counter_set.h"
#include "model/unit.h"
#include "pmu/amd/regs.h"

#define EVENT_FETCHES	   0x080
#define EXTRA_FETCH_PERIOD 8 /* under erratum 685 */

ERRATUM_WITHOUT_FAULT(685, { 0x15, 0x02, 0x1f, 0 });
ERRATUM_WITHOUT_FAULT(794, JAGUAR);
ERRATUM_WITHOUT_FAULT(795, JAGUAR);

struct count_errata {
	u64 incremented; /* mask of the counters that have counted since they were enabled */
};

/* Erratum 685: a core with an odd APIC id overcounts instruction cache fetches. */
static u64 adjust_count(struct cpu *cpu, void *self, unsigned counter_index, u64 count)
{
	struct count_errata *errata = self;

	errata->incremented |= (u64)(count > 0) << counter_index;
	if (cpu->apic_id % 2 &&
	    amd_get_event_code(counter_get_config(cpu, counter_index)->select) == EVENT_FETCHES &&
	    has_erratum(cpu, &erratum_685))
		return count + count / EXTRA_FETCH_PERIOD;
	return count;
}

/* Erratum 794: unhalted cycles count during a halt, and an overflow there raises no interrupt. */
static void on_wake(struct cpu *cpu, G_GNUC_UNUSED void *self, u64 halted_ticks)
{
	for_each_bit(counter_index, has_erratum(cpu, &erratum_794) ? counters_get_running(cpu) : 0) {
		const struct counter_config *config = counter_get_config(cpu, counter_index);

		if ((config->events & EVS(CYCLES)) && (config->rings & RING_KERNEL))
			counter_write(cpu, counter_index,
				      counter_read(cpu, counter_index, VIA_MSR) + halted_ticks, VIA_MSR);
	}
}

/* Erratum 795: a counter that is disabled just as it carries into bit 32 loses that carry. */
static enum access_result write_msr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	struct count_errata *errata = self;
	const u32 counter_index = msr - MSR_AMD_LEGACY_PERF_CTL(0);

	if (counter_index >= AMD_LEGACY_COUNTERS || (value & EVTSEL_EN) || !has_erratum(cpu, &erratum_795))
		return UNHANDLED;
	const u64 count = counter_read(cpu, counter_index, VIA_MSR);

	if ((errata->incremented & BIT(counter_index)) && !(u32)count)
		counter_write(cpu, counter_index, count - BIT(32), VIA_MSR);
	errata->incremented &= ~BIT(counter_index);
	return UNHANDLED;
}

static bool is_supported(struct cpu *cpu)
{
	return has_erratum(cpu, &erratum_685) || has_erratum(cpu, &erratum_794);
}

/* This unit runs before amd_counters so that it receives writes to the event selectors. */
UNIT(amd_count_errata, .size = sizeof(struct count_errata), .order = -1, .applies = is_supported,
     .wrmsr = write_msr, .count = adjust_count, .wake = on_wake);
