#include <string.h>

#include "model/core/timeline_state.h"
#include "model/guest.h"
#include "model/machine/units.h"
#include "model/pmu/counter.h"
#include "model/pmu/signal.h"
#include "model/qemu/qemu.h"
#include "model/seed.h"

/* Memory simulation continues for this number of instructions, to span the setup between two measurements. */
#define MEMORY_TIMEOUT_INSTRUCTIONS 400000
#define COLD_CYCLES		    20000
#define COLD_SLOWDOWN		    8

_Static_assert(TSC_HZ == 1000000000, "QEMU's clock counts nanoseconds");

void timeline_reset(struct cpu *cpu)
{
	static const u32 ticks[] = { 256, 160, 208, 352 }, noise[] = { 1, 4, 16 };
	/* These are 0.4 and 3 times the TSC: a core in a low P-state, and a mobile core in turbo mode. */
	static const u32 extreme_ticks[] = { 640, 86 };
	const unsigned extreme = get_seeded_variant("extreme core clock", 6) - 1;

	*cpu->timeline = (struct timeline){
		.ring = RING_KERNEL,
		.ticks_per_256_cycles = extreme < ARRAY_SIZE(extreme_ticks)
						? extreme_ticks[extreme]
						: ticks[get_seeded_choice("core clock", ARRAY_SIZE(ticks))],
		.noise_per_256_cycles = noise[get_seeded_choice("cycle noise", ARRAY_SIZE(noise))],
	};
}

void timeline_start_instrumentation(struct cpu *cpu)
{
	struct timeline *timeline = cpu->timeline;

	if (timeline->instrumented)
		return;
	timeline->instrumented = true;
	timeline->tsc = qemu.cpu_get_clock();
	timeline->ring = guest_get_ring(cpu);
}

void timeline_invalidate_deadline(struct cpu *cpu)
{
	__atomic_store_n(&cpu->timeline->dirty, true, __ATOMIC_RELEASE);
	__atomic_store_n(&cpu->timeline->cycles_until_deadline, 0, __ATOMIC_RELAXED);
}

/* Returns `cycles` increased by the cold-start penalty and by random noise for unmodelled effects. */
static u32 add_cycle_noise(struct cpu *cpu, u32 cycles)
{
	struct timeline *timeline = cpu->timeline;
	const u32 cold = min_u64(cycles, timeline->cold_cycles);
	const u64 noise = get_random(cpu, (u64)cycles * timeline->noise_per_256_cycles + 1);

	timeline->cold_cycles -= cold;
	return cycles + cold * (COLD_SLOWDOWN - 1) + (noise + get_random(cpu, 256)) / 256;
}

static void update_totals(struct timeline *timeline, u32 *counts)
{
	const u64 scaled = (u64)counts[EV_CYCLES] * timeline->ticks_per_256_cycles + timeline->tsc_fraction;

	counts[EV_REF_CYCLES] = scaled / 256;
	timeline->tsc_fraction = scaled % 256;
	timeline->tsc += counts[EV_REF_CYCLES];
	for (unsigned event = 0; event < EVENT_KINDS; event++)
		timeline->totals[event] += counts[event];
}

void timeline_flush_events(struct cpu *cpu)
{
	struct timeline *timeline = cpu->timeline;
	u32 counts[EVENT_KINDS];

	if (!timeline->pending[EV_CYCLES] && !__atomic_load_n(&timeline->dirty, __ATOMIC_ACQUIRE))
		return;
	/* The pending events are cleared first, because the hooks called below may flush recursively. */
	memcpy(counts, timeline->pending, sizeof(counts));
	memset(timeline->pending, 0, sizeof(counts));
	timeline->dirty = false;
	timeline->cycles_until_deadline = 0;

	counts[EV_CYCLES] = add_cycle_noise(cpu, counts[EV_CYCLES]);
	update_totals(timeline, counts);
	for (struct event_timer *timer = timeline->timers; timer; timer = timer->next)
		if (timer->rings & timeline->ring)
			timer->remaining -= sum_events(counts, timer->events);
	counters_add_events(cpu, counts, timeline->ring);
}

void timeline_inject_events(struct cpu *cpu, u32 counts[EVENT_KINDS])
{
	timeline_flush_events(cpu);
	update_totals(cpu->timeline, counts);
	counters_add_events(cpu, counts, RING_KERNEL);
	cpu->timeline->cycles_until_deadline = 0;
}

void timeline_enter_ring(struct cpu *cpu, u8 ring)
{
	if (ring == cpu->timeline->ring)
		return;
	timeline_flush_events(cpu);
	cpu->timeline->ring = ring;
	cpu->timeline->cycles_until_deadline = 0;
}

void timeline_start_cold_phase(struct cpu *cpu)
{
	cpu->timeline->cold_cycles = COLD_CYCLES;
}

u64 events_get_total(const struct cpu *cpu, u64 events)
{
	u64 total = sum_events(cpu->timeline->pending, events);

	for_each_bit(event, events)
		total += cpu->timeline->totals[event];
	return total;
}

void events_add(struct cpu *cpu, enum event event, u32 count)
{
	cpu->timeline->pending[event] += count;
	timeline_invalidate_deadline(cpu);
}

u64 get_tsc(struct cpu *cpu)
{
	if (!cpu->timeline->instrumented)
		return qemu.cpu_get_clock();
	timeline_flush_events(cpu);
	return cpu->timeline->tsc;
}

void timeline_request_memory_simulation(struct cpu *cpu)
{
	cpu->timeline->memory_until = cpu->timeline->totals[EV_INSTRUCTIONS] + MEMORY_TIMEOUT_INSTRUCTIONS;
}

bool timeline_update_memory_simulation(struct cpu *cpu)
{
	if ((cpu->timeline->watch_flags & WATCH_MEMORY) || (counters_get_counted_events(cpu) & EVS_MEMORY))
		timeline_request_memory_simulation(cpu);
	return cpu->timeline->totals[EV_INSTRUCTIONS] < cpu->timeline->memory_until;
}

void set_watch_flags(struct cpu *cpu, void *self, unsigned flags)
{
	cpu->timeline->watch_flags = units_set_watch_flags(cpu, self, flags);
	cpu->timeline->cycles_until_deadline = 0;
	if (flags)
		timeline_start_instrumentation(cpu);
}

void event_timer_set(struct cpu *cpu, struct event_timer *timer, u64 count)
{
	struct timeline *timeline = cpu->timeline;

	timeline_start_instrumentation(cpu);
	timeline_flush_events(cpu);
	if (!timer->armed) {
		timer->next = timeline->timers;
		timeline->timers = timer;
	}
	timer->armed = true;
	timer->remaining = min_u64(count, INT64_MAX);
	timeline->cycles_until_deadline = 0;
}

void event_timer_cancel(struct cpu *cpu, struct event_timer *timer)
{
	struct event_timer **link = &cpu->timeline->timers;

	timeline_flush_events(cpu);
	if (!timer->armed)
		return;
	while (*link != timer)
		link = &(*link)->next;
	*link = timer->next;
	timer->armed = false;
}

u64 event_timer_get_remaining(struct cpu *cpu, const struct event_timer *timer)
{
	timeline_flush_events(cpu);
	return MAX(timer->remaining, 0);
}

static struct event_timer *find_due_timer(const struct cpu *cpu)
{
	struct event_timer *timer = cpu->timeline->timers;

	while (timer && timer->remaining > 0)
		timer = timer->next;
	return timer;
}

bool timeline_has_due_timer(const struct cpu *cpu)
{
	return find_due_timer(cpu);
}

void timeline_fire_timers(struct cpu *cpu, const struct retired *retired)
{
	for (struct event_timer *timer; (timer = find_due_timer(cpu));) {
		event_timer_cancel(cpu, timer);
		timer->fire(cpu, timer->context, retired);
		timeline_flush_events(cpu);
	}
}

void halt_after_instruction(struct cpu *cpu)
{
	cpu->timeline->halt_requested = true;
}

bool is_halted(const struct cpu *cpu)
{
	return __atomic_load_n(&cpu->timeline->halted, __ATOMIC_RELAXED);
}

void timeline_halt(struct cpu *cpu, enum halt_kind kind, u32 hint)
{
	struct timeline *timeline = cpu->timeline;

	timeline_flush_events(cpu);
	__atomic_store_n(&timeline->halted, true, __ATOMIC_RELAXED);
	timeline->halted_at = qemu.cpu_get_clock();
	timeline->cycles_until_deadline = 0;
	CALL_UNITS(cpu, halt, kind, hint);
	signals_flush(cpu);
}

/*
 * The TSC is resynchronised with the other CPUs here, because the guest cannot detect a jump during a halt.
 */
void timeline_wake(struct cpu *cpu)
{
	struct timeline *timeline = cpu->timeline;

	if (!timeline->halted)
		return;
	const u64 now = qemu.cpu_get_clock(), ticks = now - timeline->halted_at;

	timeline->tsc = max_u64(timeline->tsc + ticks, now);
	__atomic_store_n(&timeline->halted, false, __ATOMIC_RELAXED);
	CALL_UNITS(cpu, wake, ticks);
}
