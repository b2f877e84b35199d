/* Implements the faults that stop or reset the machine during a run. */
#include "model/qemu/qemu.h"
#include "model/unit.h"

FATAL_FAULT(hang, "hang", "zen4", "the machine stops once its counters have counted a million events");
FATAL_FAULT(sudden_reset, "reset", "zen4",
	    "the machine resets once its counters have counted a million events");

#define EVENTS_BEFORE_FAILURE 1000000

static bool has_fatal_fault(struct cpu *cpu)
{
	return is_injected(cpu, &hang) || is_injected(cpu, &sudden_reset);
}

static u64 count_until_failure(struct cpu *cpu, void *self, unsigned counter_index, u64 count)
{
	(void)self;
	(void)counter_index;
	if (count_injected_faults(cpu, &hang, count, EVENTS_BEFORE_FAILURE))
		qemu.vm_stop(RUN_STATE_PAUSED);
	if (count_injected_faults(cpu, &sudden_reset, count, EVENTS_BEFORE_FAILURE))
		qemu.qemu_system_reset_request(SHUTDOWN_CAUSE_GUEST_RESET);
	return count;
}

UNIT(machine_failure, .applies = has_fatal_fault, .count = count_until_failure);

REQUIRE_FOR_FILE(has_counter(cpu, 1), "a PMU");
