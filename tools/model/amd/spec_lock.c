/*
 * Models SpecLockMap. Every Zen core executes speculatively past a locked instruction, and a rollback does
 * not undo the counts. Unlike the errata in overcount.c, it requires locked instructions and is disabled by
 * LS_CFG bit 54.
 */
#include "model/amd/errata.h"
#include "model/amd/events.h"
#include "model/counter_set.h"
#include "model/seed.h"
#include "model/timeline.h"
#include "model/unit.h"
#include "pmu/amd/regs.h"

#define LS_CFG_AT_RESET	  UINT64_C(0x0006404000000000) /* unrelated bits that software must preserve */
#define MEAN_ROLLBACK_GAP 2000			       /* locks */
#define MAX_ROLLED_BACK	  3
#define OVERSIZED_EXCESS  1000000

enum { EVENT_LOCKS = 0x025, EVENT_INSTRUCTIONS = 0x0c0, EVENT_CONDITIONAL_BRANCHES = 0x0d1 };
enum { LOCKS_NOT_SPECULATED = 0x02, LOCKS_SPECULATED = 0x08 };

HAZARD(firmware_disables, "speclockmap-off", "zen3",
       "firmware has turned the speculation of locks off in LS_CFG");
FAULT(broken_workaround, "broken-speclockmap-workaround", "zen3",
      "locks cause overcounts although firmware set LS_CFG bit 54");
FAULT(oversized_rollback, "speclockmap-oversized", "zen3", "each rollback of a lock adds 1,000,000 counts");

struct spec_lock {
	u64 ls_cfg;
	bool counts_locks;
	u64 locks_seen[MAX_COUNTERS];
	u64 until_rollback[MAX_COUNTERS];
};

static bool is_speculation_enabled(const struct spec_lock *lock)
{
	return !(lock->ls_cfg & LS_CFG_SPEC_LOCK_MAP_DIS);
}

static u64 get_random_gap(struct cpu *cpu)
{
	return get_random_between(cpu, 1, 2 * MEAN_ROLLBACK_GAP);
}

static u64 count_rolled_back_events(struct cpu *cpu, u64 *until_rollback, u64 locks)
{
	u64 events = 0;

	while (locks >= *until_rollback) {
		locks -= *until_rollback;
		*until_rollback = get_random_gap(cpu);
		events += is_injected(cpu, &oversized_rollback) ? OVERSIZED_EXCESS
								: get_random_between(cpu, 1, MAX_ROLLED_BACK);
	}
	*until_rollback -= locks;
	return events;
}

static u64 count_locks(struct cpu *cpu, void *self, unsigned counter_index, u64 count)
{
	struct spec_lock *lock = self;
	const u64 locks = events_get_total(cpu, EVS(LOCKED)) - lock->locks_seen[counter_index];
	const u64 select = counter_get_config(cpu, counter_index)->select;
	const u64 umask = is_speculation_enabled(lock) ? LOCKS_SPECULATED : LOCKS_NOT_SPECULATED;

	lock->locks_seen[counter_index] += locks;
	switch (amd_get_event_code(select)) {
	case EVENT_LOCKS:
		return lock->counts_locks && (FIELD_GET(EVTSEL_UMASK, select) & umask) ? count + locks
										       : count;
	case EVENT_INSTRUCTIONS:
	case EVENT_CONDITIONAL_BRANCHES:
		if (count && (is_speculation_enabled(lock) || is_injected(cpu, &broken_workaround)))
			return count +
			       count_rolled_back_events(cpu, &lock->until_rollback[counter_index], locks);
		return count;
	default:
		return count;
	}
}

static enum access_result read_msr(G_GNUC_UNUSED struct cpu *cpu, void *self, u32 msr, u64 *value)
{
	const struct spec_lock *lock = self;

	if (msr != MSR_AMD_LS_CFG)
		return UNHANDLED;
	*value = lock->ls_cfg;
	return HANDLED;
}

static enum access_result write_msr(struct cpu *cpu, void *self, u32 msr, u64 value)
{
	struct spec_lock *lock = self;
	const u64 locks = events_get_total(cpu, EVS(LOCKED));

	/* Any MSR write may start a counter, which must not count earlier locked instructions. */
	for (unsigned counter_index = 0; counter_index < MAX_COUNTERS; counter_index++)
		lock->locks_seen[counter_index] = locks;
	if (msr != MSR_AMD_LS_CFG)
		return UNHANDLED;
	if (~value & LS_CFG_AT_RESET)
		report_misuse(cpu, "LS_CFG written without keeping its other bits");
	lock->ls_cfg = value;
	return HANDLED;
}

static bool is_supported(struct cpu *cpu)
{
	return is_bare_zen(cpu);
}

/* The event lists of Zen 1 and Zen 4 document only the unit mask for bus locks. */
static bool has_documented_lock_umasks(const struct cpu *cpu)
{
	return amd_get_generation(cpu) != ZEN1 && amd_get_generation(cpu) != ZEN4;
}

static void reset_unit(struct cpu *cpu, void *self)
{
	struct spec_lock *lock = self;

	lock->ls_cfg = LS_CFG_AT_RESET;
	if (is_injected(cpu, &firmware_disables) || is_injected(cpu, &broken_workaround))
		lock->ls_cfg |= LS_CFG_SPEC_LOCK_MAP_DIS;
	lock->counts_locks =
		has_documented_lock_umasks(cpu) || get_seeded_choice("unlisted lock masks count", 2);
	for (unsigned counter_index = 0; counter_index < MAX_COUNTERS; counter_index++)
		lock->until_rollback[counter_index] = get_random_gap(cpu);
}

UNIT(amd_spec_lock, .size = sizeof(struct spec_lock), .order = -1, .applies = is_supported,
     .reset = reset_unit, .rdmsr = read_msr, .wrmsr = write_msr, .count = count_locks);

REQUIRE_FOR_FILE(is_supported(cpu), "an AMD Zen CPU without a hypervisor");
