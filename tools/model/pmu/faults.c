#include "model/pmu/faults.h"

#include "model/machine/platform.h"
#include "model/registry.h"
#include "pmu/regs.h"

/*
 * Returns whether `fault` applies to `counter_index`. A single-counter fault affects `faulty_index`, which is
 * 0 to 3.
 */
static bool is_counter_affected(const struct cpu *cpu, const struct injection *fault, unsigned counter_index,
				unsigned faulty_index)
{
	return counter_index == faulty_index && is_injected(cpu, fault);
}

FAULT(ring0_leak, "ring0-leak", "zen4", "counter 2 counts in ring 0 when set to count only in ring 3");
FAULT(ring3_leak, "ring3-leak", "zen4", "counter 1 counts in ring 3 when set to count only in ring 0");
FAULT(ring3_dead, "ring3-dead", "zen4", "counter 3 never counts in ring 3");
FAULT(no_ring_counts, "no-ring-counts", "zen4", "counter 0 counts in all rings when none is selected");

static u8 inject_ring_faults(const struct cpu *cpu, unsigned counter_index, u8 rings)
{
	if (is_counter_affected(cpu, &ring3_dead, counter_index, 3))
		return rings & ~RING_USER;
	if ((is_counter_affected(cpu, &ring0_leak, counter_index, 2) && rings == RING_USER) ||
	    (is_counter_affected(cpu, &ring3_leak, counter_index, 1) && rings == RING_KERNEL) ||
	    (is_counter_affected(cpu, &no_ring_counts, counter_index, 0) && !rings))
		return RING_ANY;
	return rings;
}

FAULT(dead_counter, "dead-counter", "zen4", "counter 3 stores written values, but never counts");
FAULT(dead_pmu, "dead-pmu", "zen4",
      "all registers store their values, but nothing is counted, sampled or recorded, on AMD and Intel");
FAULT(dead_pmu_reads_zero, "dead-pmu-reads-zero", "skylake",
      "like dead-pmu, but every counter ignores writes and reads as 0");
FAULT(dead_mispredicts, "dead-mispredicts", "zen4", "mispredicted branches are not counted");
FAULT(false_mispredicts, "false-mispredicts", "zen4", "every indirect jump counts as mispredicted");
FAULT(branches_miss_returns, "branches-miss-returns", "zen4", "the count of all branches omits returns");
FAULT(taken_counts_untaken, "taken-counts-untaken", "zen4", "taken branches include those not taken");
FAULT(conditional_counts_jumps, "conditional-counts-jumps", "zen4",
      "conditional branches include direct jumps");
FAULT(returns_count_calls, "returns-count-calls", "zen4", "near returns include direct calls");
FAULT(dead_far, "dead-far-transfers", "zen4", "the count of far transfers omits far branch instructions");
FAULT(dead_cache, "dead-cache-misses", "zen4", "misses of the data caches are not counted");
FAULT(false_cache, "cache-hits-as-misses", "zen4", "every load counts as a miss of the data caches");
FAULT(dead_tlb, "dead-tlb-misses", "zen4", "misses of the data TLB are not counted");
FAULT(false_tlb, "tlb-hits-as-misses", "zen4", "every load counts as a miss of the data TLB");

bool is_pmu_dead(const struct cpu *cpu)
{
	return is_injected(cpu, &dead_pmu) || is_injected(cpu, &dead_pmu_reads_zero);
}

#define EVS_CACHE_MISSES BITS(EV_L3_MISS, EV_L1D_MISS)
#define EVS_TLB_MISSES	 (EVS(DTLB_L2_HIT) | EVS(DTLB_WALK))

/* A miswiring modifies each event set that contains any event of `with` and no event of `without`. */
static const struct miswiring {
	const struct injection *fault;
	u64 with, without, removed, added;
} miswirings[] = {
	{ &dead_mispredicts, .with = EVS_MISSED, .removed = EVS_MISSED },
	{ &false_mispredicts, .with = EVS(MISSED_JUMP), .removed = EVS(MISSED_JUMP),
	  .added = EVS(INDIRECT_JUMP) },
	{ &branches_miss_returns, .with = EVS(COND_NOT_TAKEN), .removed = EVS(RETURN) },
	{ &taken_counts_untaken, .with = EVS(COND_TAKEN), .added = EVS(COND_NOT_TAKEN) },
	{ &conditional_counts_jumps, .with = EVS_CONDITIONAL, .added = EVS(JUMP) },
	{ &returns_count_calls, .with = EVS(RETURN), .added = EVS(CALL) },
	{ &dead_far, .with = EVS(FAR), .without = EVS_NEAR_TAKEN, .removed = EVS(FAR) },
	{ &dead_cache, .with = EVS_CACHE_MISSES, .removed = EVS_CACHE_MISSES },
	{ &false_cache, .with = EVS_CACHE_MISSES, .removed = EVS_CACHE_MISSES, .added = EVS(LOAD) },
	{ &dead_tlb, .with = EVS_TLB_MISSES, .removed = EVS_TLB_MISSES },
	{ &false_tlb, .with = EVS_TLB_MISSES, .removed = EVS_TLB_MISSES, .added = EVS(LOAD) },
};

static u64 inject_event_faults(const struct cpu *cpu, unsigned counter_index, u64 events)
{
	for (const struct miswiring *miswiring = miswirings; miswiring < miswirings + ARRAY_SIZE(miswirings);
	     miswiring++)
		if (is_injected(cpu, miswiring->fault) && (events & miswiring->with) &&
		    !(events & miswiring->without))
			events = (events & ~miswiring->removed) | miswiring->added;
	return is_pmu_dead(cpu) || is_counter_affected(cpu, &dead_counter, counter_index, 3) ? 0 : events;
}

FAULT(enable_ignored, "enable-ignored", "zen4", "counter 1 counts while its enable bit is clear");
FAULT(unstoppable, "unstoppable-counter", "zen4", "counter 3 cannot be stopped after it starts");
FAULT(edge_ignored, "edge-ignored", "zen4", "counter 2 ignores the edge bit");
FAULT(invert_ignored, "invert-ignored", "zen4", "counter 1 ignores the invert bit");
FAULT(mask_off_by_one, "cmask-off-by-one", "zen4",
      "counter 0 compares events with its mask using > instead of >=");
FAULT(mask_ignored, "cmask-ignored", "zen4", "counter 3 ignores its counter mask");
FAULT(always_interrupts, "int-bit-ignored", "zen4", "counter 1 interrupts although its INT bit is clear");
FAULT(never_interrupts, "dead-interrupt", "zen4", "counter 2 overflows without ever interrupting");

struct counter_config inject_config_faults(struct cpu *cpu, unsigned counter_index,
					   struct counter_config config)
{
	if (is_counter_affected(cpu, &unstoppable, counter_index, 3) &&
	    (cpu->counters->running & BIT(counter_index)) && !config.enabled)
		return cpu->counters->counters[counter_index].effective;
	config.rings = inject_ring_faults(cpu, counter_index, config.rings);
	config.events = inject_event_faults(cpu, counter_index, config.events);
	config.enabled |= is_counter_affected(cpu, &enable_ignored, counter_index, 1) && config.events;
	config.edge &= !is_counter_affected(cpu, &edge_ignored, counter_index, 2);
	config.invert &= !is_counter_affected(cpu, &invert_ignored, counter_index, 1);
	config.threshold += is_counter_affected(cpu, &mask_off_by_one, counter_index, 0) &&
			    config.threshold && config.threshold < UINT8_MAX;
	if (is_counter_affected(cpu, &mask_ignored, counter_index, 3))
		config.threshold = 0;
	config.interrupt |= is_counter_affected(cpu, &always_interrupts, counter_index, 1);
	config.interrupt &= !is_counter_affected(cpu, &never_interrupts, counter_index, 2);
	return config;
}

FAULT(global_ignored, "global-enable-ignored", "zen4", "counter 2 ignores its global enable bit");
FAULT(global_crossed, "global-enable-crossed", "zen4",
      "the global enable bits of counters 2 and 3 are swapped");

u64 inject_enable_faults(struct cpu *cpu, u64 locally_enabled, u64 globally_enabled)
{
	if (is_injected(cpu, &global_ignored))
		globally_enabled |= BIT(2);
	if (is_injected(cpu, &global_crossed) && count_bits(globally_enabled & BITS(3, 2)) == 1)
		globally_enabled ^= BITS(3, 2);
	if (is_injected(cpu, &unstoppable))
		globally_enabled |= cpu->counters->running & BIT(3);
	return locally_enabled & globally_enabled;
}

FAULT(overcount, "overcount", "zen4", "counter 1 counts every 100,000th event twice");
FAULT(undercount, "undercount", "zen4", "counter 3 misses every 100,000th event");
FAULT(crosstalk, "crosstalk", "zen4", "counter 2 also counts one in 10,000 of the events of counter 3");
FAULT(cycles_skewed, "cycles-skewed", "zen4", "counter 1 misses one cycle in 8");
FAULT(cycles_skewed_slightly, "cycles-skewed-slightly", "zen4", "counter 1 misses one cycle in 25");
FAULT(cycles_slow, "cycles-slow", "zen4", "the cycle event ticks once in 16 cycles");
FAULT(stops_at_overflow, "stops-at-overflow", "zen4", "counter 0 stays at 0 after it overflows");

u64 inject_count_faults(struct cpu *cpu, unsigned counter_index, u64 count, const u32 *counts)
{
	const struct counter_set *counter_set = cpu->counters;
	const struct counter *counter = &counter_set->counters[counter_index];
	const bool cycles = counter->effective.events == EVS(CYCLES);

	if (counter_index == 1) {
		count += count_injected_faults(cpu, &overcount, count, 100000);
		count -= cycles ? count_injected_faults(cpu, &cycles_skewed, count, 8) : 0;
		count -= cycles ? count_injected_faults(cpu, &cycles_skewed_slightly, count, 25) : 0;
	}
	if (counter_index == 2 && is_injected(cpu, &crosstalk) && (counter_set->running & BIT(3)))
		count += count_injected_faults(cpu, &crosstalk,
					       sum_events(counts, counter_set->counters[3].effective.events),
					       10000);
	if (counter_index == 3)
		count -= count_injected_faults(cpu, &undercount, count, 100000);
	if (cycles && is_injected(cpu, &cycles_slow))
		count = count_injected_faults(cpu, &cycles_slow, count, 16);
	if (is_counter_affected(cpu, &stops_at_overflow, counter_index, 0))
		count = counter->has_overflowed
				? 0
				: min_u64(count, max_u64(counter->mask - counter->value + 1, 1));
	return count - count_hypervisor_loss(cpu, counter_index, count);
}

FAULT(carry_31, "carry-31-lost", "zen4", "counter 1 loses the carry from bit 30 into bit 31");
FAULT(carry_32, "carry-32-lost", "zen4", "counter 2 loses the carry from bit 31 into bit 32");
FAULT(carry_top, "carry-47-lost", "zen4", "counter 3 loses the carry from bit 46 into bit 47");
FAULT(carry_spills, "carry-24-spills", "zen4", "a carry into bit 24 of counter 0 also sets bit 25");

u64 inject_carry_faults(struct cpu *cpu, unsigned counter_index, u64 value, u64 count)
{
	static const struct {
		const struct injection *fault;
		unsigned bit;
	} carries[] = { [1] = { &carry_31, 31 }, [2] = { &carry_32, 32 }, [3] = { &carry_top, 47 } };

	/* This also discards inverted conditions and the counts that errata add. */
	if (is_pmu_dead(cpu))
		return value;

	/* The carry is lost only when it would set the bit, so a wrap of the whole counter still works. */
	if (counter_index < ARRAY_SIZE(carries) && carries[counter_index].fault &&
	    is_injected(cpu, carries[counter_index].fault) && !(value & BIT(carries[counter_index].bit)))
		return (value + count) & ~BIT(carries[counter_index].bit);
	if (is_counter_affected(cpu, &carry_spills, counter_index, 0) && (~value & (value + count) & BIT(24)))
		return (value + count) | BIT(25);
	return value + count;
}

FAULT(stuck_bit_32, "stuck-bit-32", "zen4", "bit 32 of counter 2 always reads as 1");
FAULT(alias_reads_low, "alias-read-truncated", "zen4", "the alias MSR of counter 1 reads only bits 31:0");
FAULT(rdpmc_truncated, "rdpmc-truncated", "zen4", "RDPMC of counter 3 returns only bits 39:0");
FAULT(rdpmc_crossed, "rdpmc-wrong-counter", "zen4", "RDPMC of counter 2 returns counter 0");

u64 inject_read_faults(struct cpu *cpu, unsigned counter_index, enum access_path path)
{
	const struct counter *counters = cpu->counters->counters;
	const u64 value = counters[counter_index].value;

	if (is_counter_affected(cpu, &stuck_bit_32, counter_index, 2))
		return value | BIT(32);
	if (path == VIA_ALIAS && is_counter_affected(cpu, &alias_reads_low, counter_index, 1))
		return value & make_low_mask(32);
	if (path == VIA_RDPMC && is_counter_affected(cpu, &rdpmc_truncated, counter_index, 3))
		return value & make_low_mask(40);
	if (path == VIA_RDPMC && is_counter_affected(cpu, &rdpmc_crossed, counter_index, 2))
		return counters[0].value;
	return value;
}

FAULT(write_drops_bit, "write-drops-bit-40", "zen4",
      "a write to counter 0 clears bit 40 unless bit 47 is set");
FAULT(write_sign_extends, "write-sign-extends", "zen4",
      "a full-width write to counter 3 sign-extends bit 31");
FAULT(alias_write_lost, "alias-write-lost", "zen4", "writes to the alias MSR of counter 2 are lost");
FAULT(write_spills, "write-spills", "zen4", "a write to counter 1 also overwrites the low byte of counter 0");
FAULT(reload_lost, "reload-lost", "zen4", "one in 31 writes to a counter that has just overflowed is lost");

u64 inject_write_faults(struct cpu *cpu, unsigned counter_index, u64 value, enum access_path path)
{
	struct counter *counters = cpu->counters->counters;

	if (is_injected(cpu, &dead_pmu_reads_zero))
		return 0;
	if (is_counter_affected(cpu, &write_spills, counter_index, 1))
		counters[0].value = (counters[0].value & ~make_low_mask(8)) | (value & make_low_mask(8));
	if (is_counter_affected(cpu, &write_drops_bit, counter_index, 0) && !(value & BIT(47)))
		return value & ~BIT(40);
	if (is_counter_affected(cpu, &write_sign_extends, counter_index, 3))
		return sign_extend(value, 32);
	if ((path == VIA_ALIAS && is_counter_affected(cpu, &alias_write_lost, counter_index, 2)) ||
	    (counters[counter_index].has_overflowed && should_inject_fault(cpu, &reload_lost, 31)))
		return counters[counter_index].value;
	return value;
}

FAULT(select_drops_bit, "select-drops-bit", "zen4", "the edge bit of counter 1's selector always reads as 0");
FAULT(select_drops_high_bit, "select-drops-bit-34", "zen4",
      "bit 10 of the event in counter 2's selector always reads as 0");

u64 inject_select_faults(const struct cpu *cpu, unsigned counter_index, u64 select)
{
	if (is_counter_affected(cpu, &select_drops_high_bit, counter_index, 2))
		return select & ~BIT(34);
	return is_counter_affected(cpu, &select_drops_bit, counter_index, 1) ? select & ~EVTSEL_EDGE : select;
}

FAULT(missing_msr, "missing-msr", "zen4", "the MSRs of counter 3 raise #GP, although CPUID lists it");

bool counter_is_missing(const struct cpu *cpu, unsigned counter_index)
{
	return is_counter_affected(cpu, &missing_msr, counter_index, 3);
}

FAULT(early_overflow, "early-overflow", "zen4", "counter 1 signals its overflow 500 events before it wraps");
FAULT(overflow_at_ones, "overflow-at-all-ones", "zen4", "counter 2 signals its overflow one event early");

u64 get_early_overflow_events(const struct cpu *cpu, unsigned counter_index)
{
	return is_counter_affected(cpu, &early_overflow, counter_index, 1)
		       ? 500
		       : is_counter_affected(cpu, &overflow_at_ones, counter_index, 2);
}

FAULT(status_leak, "status-leak", "zen4", "every overflow also sets the status bit of an idle counter");
FAULT(status_lost, "status-lost", "zen4", "one overflow in 31 does not set its status bit");
FAULT(status_crossed, "status-wrong-bit", "zen4",
      "an overflow of counter 2 sets the status bit of counter 3");
FAULT(status_collides, "status-collision", "zen4",
      "of counters that overflow together, only the lowest sets its status bit");

u64 inject_overflow_status_faults(struct cpu *cpu, unsigned counter_index, u64 all_overflowed)
{
	const u64 idle = cpu->counters->defined & ~cpu->counters->running;

	if (is_injected(cpu, &status_leak) && idle)
		return BIT(counter_index) | BIT(find_last_bit(idle));
	if (should_inject_fault(cpu, &status_lost, 31) ||
	    (is_injected(cpu, &status_collides) && counter_index != find_first_bit(all_overflowed)))
		return 0;
	return BIT(is_counter_affected(cpu, &status_crossed, counter_index, 2) ? 3 : counter_index);
}

FAULT(status_stuck, "status-stuck", "zen4", "the status bit of counter 1 cannot be cleared");
FAULT(status_clears_all, "status-clears-all", "zen4", "clearing one counter's status bit clears them all");
FAULT(status_set_ignored, "status-set-ignored", "zen4", "software cannot set the status bit of counter 2");

u64 inject_status_clear_faults(struct cpu *cpu, u64 bits)
{
	if (is_injected(cpu, &status_clears_all) && (bits & cpu->counters->defined))
		return bits | cpu->counters->defined;
	return is_injected(cpu, &status_stuck) ? bits & ~BIT(1) : bits;
}

u64 inject_status_set_faults(const struct cpu *cpu, u64 bits)
{
	return is_injected(cpu, &status_set_ignored) ? bits & ~BIT(2) : bits;
}

REQUIRE_FOR_FILE(has_counter(cpu, 1), "a PMU");
REQUIRE(has_counter(cpu, 3), "four general counters", &ring0_leak, &ring3_dead, &dead_counter, &unstoppable,
	&edge_ignored, &mask_ignored, &never_interrupts, &global_ignored, &global_crossed, &undercount,
	&crosstalk, &carry_32, &carry_top, &stuck_bit_32, &rdpmc_truncated, &rdpmc_crossed,
	&write_sign_extends, &alias_write_lost, &select_drops_high_bit, &missing_msr, &overflow_at_ones,
	&status_crossed, &status_set_ignored);
REQUIRE(has_global_registers(cpu),
	"global control and status registers (PerfMonV2, or Intel's PMU version 2)", &global_ignored,
	&global_crossed, &status_leak, &status_lost, &status_crossed, &status_collides, &status_stuck,
	&status_clears_all, &status_set_ignored);
REQUIRE(has_status_set_register(cpu),
	"a register that sets status bits (PerfMonV2, or Intel's PMU version 4)", &status_set_ignored);
REQUIRE(cpu->vendor == VENDOR_AMD, "AMD's 12-bit event code", &select_drops_high_bit);
