/*
 * Declares the engine's internal interface to the timeline. Events accumulate cheaply in `pending`. They are
 * flushed to the counters and timers only when those are accessed, or when the pending cycles reach the
 * deadline.
 */
#pragma once

#include "model/core/block.h"
#include "model/timeline.h"
#include "model/unit.h"

struct timeline {
	u32 pending[EVENT_KINDS];
	u32 cycles_until_deadline; /* No overflow or timer is due while fewer cycles are pending. */
	unsigned watch_flags;	   /* union of all units' enum watch flags */
	u8 ring;		   /* ring of the pending events */
	bool dirty;		   /* A flush is needed even if no cycle is pending. */
	bool instrumented;	   /* The guest has used the PMU, so its instructions are counted. */
	bool halted, halt_requested;
	u64 totals[EVENT_KINDS];
	struct event_timer *timers;
	u64 memory_until; /* instruction total at which memory simulation ends */
	u64 tsc, halted_at;
	u32 tsc_fraction;
	u32 ticks_per_256_cycles, noise_per_256_cycles;
	u32 cold_cycles;
};

/* Describes an overflow or timer that is due after `remaining` more occurrences of `events`. */
struct deadline {
	u64 events;
	u64 remaining;
};

static inline u64 sum_events(const u32 *counts, u64 events)
{
	u64 sum = 0;

	for_each_bit(event, events)
		sum += counts[event];
	return sum;
}

/* Returns whether the CPU can run `cycles` more cycles without reaching a deadline. */
static inline bool is_before_deadline(const struct timeline *timeline, u32 cycles)
{
	return timeline->pending[EV_CYCLES] + cycles < timeline->cycles_until_deadline;
}

void timeline_reset(struct cpu *cpu);

/* Enables instruction counting until the next reset. Before this call, firmware runs uninstrumented. */
void timeline_start_instrumentation(struct cpu *cpu);

/* Adds the pending events to the totals, timers and counters. */
void timeline_flush_events(struct cpu *cpu);

/*
 * Makes `cpu` flush its events and recompute its deadline at its next block. Any CPU's thread may call this.
 */
void timeline_invalidate_deadline(struct cpu *cpu);

void timeline_enter_ring(struct cpu *cpu, u8 ring);

/* Adds the events of SMM or hypervisor code. The counters count them in ring 0, and timers ignore them. */
void timeline_inject_events(struct cpu *cpu, u32 counts[EVENT_KINDS]);

/* Slows the next COLD_CYCLES cycles by a factor of COLD_SLOWDOWN, as on a core that has just woken. */
void timeline_start_cold_phase(struct cpu *cpu);

/* Enables memory simulation for the next MEMORY_TIMEOUT_INSTRUCTIONS instructions. */
void timeline_request_memory_simulation(struct cpu *cpu);
bool timeline_update_memory_simulation(struct cpu *cpu);

/* The next three functions require that the pending events have been flushed. */
bool timeline_has_due_timer(const struct cpu *cpu);
void timeline_fire_timers(struct cpu *cpu, const struct retired *retired);

/*
 * Sets `cycles_until_deadline`. Returns whether a deadline may expire before the last instruction of `block`.
 */
bool timeline_compute_deadline(struct cpu *cpu, const struct block *block);

void timeline_halt(struct cpu *cpu, enum halt_kind kind, u32 hint);
void timeline_wake(struct cpu *cpu);
