/* Gives units access to one CPU's event totals, TSC, event timers and instruction tracing. */
#pragma once

#include "model/cpu.h"
#include "model/events.h"

/* Returns the total count of the set `events`, in all rings, since the guest first used this CPU's PMU. */
u64 events_get_total(const struct cpu *cpu, u64 events);

/* Adds `count` occurrences of `event` in the current ring. Adding EV_CYCLES stalls the CPU. */
void events_add(struct cpu *cpu, enum event event, u32 count);

u64 get_tsc(struct cpu *cpu);

/*
 * An event timer fires once, at the instruction boundary after the instruction that caused its last event.
 * The functions in guest.h then return the registers at that boundary. A timer on cycles may fire a few
 * instructions late. Events in an SMI handler do not advance timers. A unit stores its timers, initially
 * zeroed, in its state.
 */
struct event_timer {
	u64 events;
	u8 rings;
	void (*fire)(struct cpu *cpu, void *context, const struct retired *retired);
	void *context;

	/* The remaining fields are private to the engine. */
	bool armed;
	s64 remaining;
	struct event_timer *next;
};

/*
 * Arms or rearms `timer` to fire after `count` events. If `count` is 0, it fires at the next instruction
 * boundary.
 */
void event_timer_set(struct cpu *cpu, struct event_timer *timer, u64 count);
void event_timer_cancel(struct cpu *cpu, struct event_timer *timer);

/* Returns the number of events until `timer` fires. Cancelling the timer preserves this value. */
u64 event_timer_get_remaining(struct cpu *cpu, const struct event_timer *timer);

enum watch {
	WATCH_BRANCHES = 1, /* Enables the `branch` hook, which is cheap. */
	WATCH_MEMORY = 2,   /* Simulates caches and TLBs, and fills `fetch` and `data` in struct retired. */
	WATCH_STEPS = 4,    /* Enables the `step` hook, which is much slower than an event timer. */
};

/* Replaces the enum watch flags of the unit whose state is `self`. */
void set_watch_flags(struct cpu *cpu, void *self, unsigned flags);

/*
 * Halts the CPU after the current instruction, as HLT does. Only an MSR or port hook may call this. With
 * interrupts disabled, the CPU sleeps briefly instead, because QEMU, unlike hardware, would not wake it for a
 * masked interrupt.
 */
void halt_after_instruction(struct cpu *cpu);

/* Flushes the core's L1 and L2 caches and its TLBs, as a deep C-state does. The L3 cache is preserved. */
void flush_core_caches(struct cpu *cpu);

/* Returns whether `cpu` is halted. Any CPU's thread may call this. */
bool is_halted(const struct cpu *cpu);
