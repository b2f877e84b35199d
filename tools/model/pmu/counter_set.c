#include "model/machine/units.h"
#include "model/pmu/counter.h"
#include "model/pmu/faults.h"
#include "model/pmu/signal.h"
#include "model/pmu/threshold.h"
#include "model/registry.h"
#include "model/seed.h"
#include "pmu/regs.h"

HAZARD(sticky_status, "sticky-status", "skylake",
       "the overflow bit of Intel's slowly clocked fixed counter 2 is set again once after it is cleared");

#define REFERENCE_CYCLES_COUNTER 34

/* An overflow that is at least this number of events away sets no deadline. */
#define MAX_DEADLINE_EVENTS BIT(32)

void counters_reset(struct cpu *cpu)
{
	/*
	 * Intel counts one of the two WRMSRs that delimit a window. AMD does not document which ones it
	 * counts.
	 */
	const unsigned choice = get_seeded_choice("counted WRMSRs", cpu->vendor == VENDOR_AMD ? 4 : 2);

	g_free(cpu->counters);
	cpu->counters = g_new0(struct counter_set, 1);
	cpu->counters->enabled = UINT64_MAX;
	cpu->counters->counts_start = choice == 0 || choice == 2;
	cpu->counters->counts_stop = choice == 1 || choice == 2;
	cpu->counters->cold = get_seeded_choice("cold first run", 2);
}

/* Flushes the pending events and invalidates the deadline. Call it before reading or changing a counter. */
static struct counter_set *sync_counters(struct cpu *cpu)
{
	timeline_start_instrumentation(cpu);
	timeline_flush_events(cpu);
	cpu->timeline->cycles_until_deadline = 0;
	return cpu->counters;
}

/* Adds `count` to the counter, and returns whether it overflowed. */
static bool advance_counter(struct cpu *cpu, unsigned counter_index, u64 count)
{
	struct counter *counter = &cpu->counters->counters[counter_index];
	const u64 headroom =
		~(counter->value + get_early_overflow_events(cpu, counter_index)) & counter->mask;

	counter->value = inject_carry_faults(cpu, counter_index, counter->value, count) & counter->mask;
	return count > headroom;
}

static void handle_overflows(struct cpu *cpu, u64 counter_bits)
{
	struct counter_set *counter_set = cpu->counters;
	bool interrupt = false;

	if (is_injected(cpu, &sticky_status))
		counter_set->sticky |= counter_bits & BIT(REFERENCE_CYCLES_COUNTER);
	for_each_bit(counter_index, counter_bits) {
		counter_set->counters[counter_index].has_overflowed = true;
		if (!counter_set->counters[counter_index].effective.no_status)
			counter_set->status |=
				inject_overflow_status_faults(cpu, counter_index, counter_bits);
	}
	for_each_bit(counter_index, counter_bits) {
		bool suppressed = false;

		FOR_UNITS_WITH(cpu, overflow)
		suppressed |= it->unit->overflow(cpu, it->self, counter_index);
		interrupt |= counter_set->counters[counter_index].effective.interrupt && !suppressed;
	}
	if (interrupt)
		pmi_raise(cpu);
}

static u64 compute_increment(struct counter *counter, const u32 *counts)
{
	const struct counter_config *config = &counter->effective;
	u64 count = sum_events(counts, config->events);

	if (counter->skips_instruction && count) {
		counter->skips_instruction = false;
		count--;
	}
	if (config->multiplier > 1)
		count *= config->multiplier;
	if (config->divisor > 1) {
		count += counter->remainder;
		counter->remainder = count % config->divisor;
		count /= config->divisor;
	}
	if (is_counting_condition_cycles(config))
		return count_with_threshold(config, count, counts[EV_CYCLES], &counter->level);
	return count;
}

void counters_add_events(struct cpu *cpu, const u32 *counts, u8 ring)
{
	u64 overflowed = 0;

	/* All counters are updated first, because handling an overflow may freeze the others. */
	for_each_bit(counter_index, cpu->counters->running) {
		struct counter *counter = &cpu->counters->counters[counter_index];
		u64 count = 0;

		if (counter->effective.rings & ring) {
			count = inject_count_faults(cpu, counter_index, compute_increment(counter, counts),
						    counts);
			FOR_UNITS_WITH(cpu, count)
			count = it->unit->count(cpu, it->self, counter_index, count);
		}
		if (__atomic_load_n(&counter->posted, __ATOMIC_RELAXED))
			count += __atomic_exchange_n(&counter->posted, 0, __ATOMIC_RELAXED);
		if (advance_counter(cpu, counter_index, count))
			overflowed |= BIT(counter_index);
	}
	if (overflowed)
		handle_overflows(cpu, overflowed);
}

unsigned counters_get_deadlines(const struct cpu *cpu, u8 ring, struct deadline *deadlines)
{
	unsigned count = 0;

	for_each_bit(counter_index, cpu->counters->running) {
		const struct counter *counter = &cpu->counters->counters[counter_index];
		const struct counter_config *config = &counter->effective;
		const u64 headroom =
			~(counter->value + get_early_overflow_events(cpu, counter_index)) & counter->mask;

		if (headroom >= MAX_DEADLINE_EVENTS || !(config->rings & ring))
			continue;
		if (is_counting_condition_cycles(config))
			deadlines[count++] = (struct deadline){ EVS(CYCLES), headroom + 1 };
		else if (config->divisor > 1 || config->multiplier > 1)
			deadlines[count++] = (struct deadline){
				config->events,
				headroom * MAX(config->divisor, 1) / MAX(config->multiplier, 1) + 1
			};
		else
			deadlines[count++] = (struct deadline){ config->events, headroom + 1 };
	}
	return count;
}

static bool can_count_wrmsr(const struct counter_config *config)
{
	return (config->events & EVS(INSTRUCTIONS)) && (config->rings & RING_KERNEL) &&
	       !is_counting_condition_cycles(config);
}

static void start_counter(struct cpu *cpu, struct counter *counter, bool by_guest)
{
	counter->level = false;
	counter->posted = 0;
	counter->skips_instruction =
		by_guest && !cpu->counters->counts_start && can_count_wrmsr(&counter->effective);
	if (counter->effective.interrupt)
		signals_on_arm(cpu);
	if (cpu->counters->cold && (counter->effective.events & EVS(CYCLES)) &&
	    cpu->timeline->totals[EV_CYCLES]) {
		cpu->counters->cold = false;
		timeline_start_cold_phase(cpu);
	}
}

/*
 * Recomputes the running counters. `wrmsr_counters` is the bitmask of those that would count the WRMSR that
 * made the change.
 */
static void update_running_counters(struct cpu *cpu, u64 wrmsr_counters, bool by_guest)
{
	struct counter_set *counter_set = cpu->counters;
	const u64 previously_running = counter_set->running;
	u64 enabled = 0;

	for_each_bit(counter_index, counter_set->defined)
		enabled |= (u64)counter_set->counters[counter_index].effective.enabled << counter_index;
	counter_set->running =
		inject_enable_faults(cpu, enabled, counter_set->enabled) & ~counter_set->frozen;
	counter_set->counted_events = 0;
	for_each_bit(counter_index, counter_set->running)
		counter_set->counted_events |= counter_set->counters[counter_index].effective.events;
	for_each_bit(counter_index, counter_set->running & ~previously_running)
		start_counter(cpu, &counter_set->counters[counter_index], by_guest);

	/* The selector may already be overwritten, so the stopping WRMSR never causes an overflow. */
	for_each_bit(counter_index, counter_set->counts_stop ? wrmsr_counters & ~counter_set->running : 0)
		if (~counter_set->counters[counter_index].value & counter_set->counters[counter_index].mask)
			advance_counter(cpu, counter_index, 1);
}

static u64 get_wrmsr_counters(const struct counter_set *counter_set)
{
	u64 counter_bits = 0;

	for_each_bit(counter_index, counter_set->running)
		counter_bits |= (u64)can_count_wrmsr(&counter_set->counters[counter_index].effective)
				<< counter_index;
	return counter_bits;
}

void counter_define(struct cpu *cpu, unsigned counter_index, unsigned width)
{
	struct counter_set *counter_set = sync_counters(cpu);

	counter_set->defined |= BIT(counter_index);
	counter_set->counters[counter_index].mask = make_low_mask(width);
	counter_set->counters[counter_index].value &= make_low_mask(width);
}

struct counter_config decode_event_select(u64 select, u64 events)
{
	return (struct counter_config){
		.select = select,
		.events = events,
		.rings = FIELD_GET(EVTSEL_USR | EVTSEL_OS, select),
		.threshold = FIELD_GET(EVTSEL_CMASK, select),
		.enabled = select & EVTSEL_EN,
		.edge = select & EVTSEL_EDGE,
		.invert = select & EVTSEL_INV,
		.interrupt = select & EVTSEL_INT,
	};
}

void counter_program(struct cpu *cpu, unsigned counter_index, const struct counter_config *config)
{
	struct counter_set *counter_set = sync_counters(cpu);
	const u64 wrmsr_counters = get_wrmsr_counters(counter_set);

	counter_set->counters[counter_index].programmed = *config;
	counter_set->counters[counter_index].effective = inject_config_faults(cpu, counter_index, *config);
	if (config->events & EVS_MEMORY)
		timeline_request_memory_simulation(cpu);
	update_running_counters(cpu, wrmsr_counters, true);
}

const struct counter_config *counter_get_config(const struct cpu *cpu, unsigned counter_index)
{
	return &cpu->counters->counters[counter_index].programmed;
}

u64 counter_read_select(struct cpu *cpu, unsigned counter_index)
{
	return inject_select_faults(cpu, counter_index,
				    sync_counters(cpu)->counters[counter_index].programmed.select);
}

u64 counter_read(struct cpu *cpu, unsigned counter_index, enum access_path path)
{
	sync_counters(cpu);
	return inject_read_faults(cpu, counter_index, path);
}

void counter_write(struct cpu *cpu, unsigned counter_index, u64 value, enum access_path path)
{
	struct counter *counter = &sync_counters(cpu)->counters[counter_index];

	counter->value = inject_write_faults(cpu, counter_index, value, path) & counter->mask;
	counter->has_overflowed = false;
}

void counter_add(struct cpu *cpu, unsigned counter_index, u64 count)
{
	__atomic_fetch_add(&cpu->counters->counters[counter_index].posted, count, __ATOMIC_RELAXED);
	timeline_invalidate_deadline(cpu);
}

u64 counters_get_running(const struct cpu *cpu)
{
	return cpu->counters->running;
}

u64 counters_get_armed(const struct cpu *cpu)
{
	u64 counter_bits = 0;

	for_each_bit(counter_index, cpu->counters->running)
		counter_bits |= (u64)cpu->counters->counters[counter_index].effective.interrupt
				<< counter_index;
	return counter_bits;
}

void counters_set_enabled(struct cpu *cpu, u64 counter_bits)
{
	struct counter_set *counter_set = sync_counters(cpu);

	counter_set->enabled = counter_bits;
	update_running_counters(cpu, get_wrmsr_counters(counter_set), true);
}

u64 counters_get_enabled(const struct cpu *cpu)
{
	return cpu->counters->enabled;
}

void counters_set_frozen(struct cpu *cpu, u64 counter_bits)
{
	sync_counters(cpu)->frozen = counter_bits;
	update_running_counters(cpu, 0, false);
}

u64 counters_get_status(const struct cpu *cpu)
{
	return cpu->counters->status;
}

void counters_change_status(struct cpu *cpu, u64 clear, u64 set)
{
	cpu->counters->status = (cpu->counters->status & ~clear) | set;
}

u64 counters_guest_read_status(struct cpu *cpu)
{
	return sync_counters(cpu)->status;
}

void counters_guest_clear_status(struct cpu *cpu, u64 bits)
{
	struct counter_set *counter_set = sync_counters(cpu);
	const u64 sticky_bits = bits & counter_set->sticky;

	counter_set->sticky &= ~sticky_bits;
	counters_change_status(cpu, inject_status_clear_faults(cpu, bits), sticky_bits);
	if (sticky_bits && counter_set->counters[REFERENCE_CYCLES_COUNTER].effective.interrupt)
		pmi_raise(cpu);
}

void counters_guest_set_status(struct cpu *cpu, u64 bits)
{
	sync_counters(cpu);
	counters_change_status(cpu, 0, inject_status_set_faults(cpu, bits));
}

REQUIRE(has_counter(cpu, REFERENCE_CYCLES_COUNTER), "Intel's fixed counter 2", &sticky_status);
