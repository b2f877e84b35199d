/*
 * This is the vendor-independent implementation of one CPU's counters. A vendor's unit translates MSR
 * accesses into these calls, which implement counting, overflow, skid and the related faults. A counter's
 * index is its bit position in the global control and status registers.
 */
#pragma once

#include "model/cpu.h"
#include "model/events.h"

#define MAX_COUNTERS	    64
#define FIRST_FIXED_COUNTER 32

struct counter_config {
	u64 select;	/* event selector as the guest wrote it, stored for read-back only */
	u64 events;	/* set of events whose sum the counter accumulates */
	u16 multiplier; /* scale factor of the sum, with `divisor`; 0 means 1 */
	u16 divisor;
	u8 rings;
	u8 threshold; /* counter mask (CMASK) */
	bool enabled, edge, invert, interrupt;
	bool no_status; /* An overflow does not set the status bit. */
};

/* The guest accesses a counter's value through its primary MSR, an alias MSR, or RDPMC. */
enum access_path { VIA_MSR, VIA_ALIAS, VIA_RDPMC };

/* Creates the counter `counter_index` with `width` bits, or changes its width. */
void counter_define(struct cpu *cpu, unsigned counter_index, unsigned width);

/* Decodes the bits of `select` that AMD's and Intel's event selectors have in common. */
struct counter_config decode_event_select(u64 select, u64 events);

void counter_program(struct cpu *cpu, unsigned counter_index, const struct counter_config *config);
const struct counter_config *counter_get_config(const struct cpu *cpu, unsigned counter_index);

/* Returns the counter's event selector as the guest reads it back. */
u64 counter_read_select(struct cpu *cpu, unsigned counter_index);

u64 counter_read(struct cpu *cpu, unsigned counter_index, enum access_path path);
void counter_write(struct cpu *cpu, unsigned counter_index, u64 value, enum access_path path);

/* Adds `count`, which corresponds to no event, if the counter is running. Any CPU's thread may call this. */
void counter_add(struct cpu *cpu, unsigned counter_index, u64 count);

/* Returns the bitmask of the counters that are enabled, globally enabled and not frozen. */
u64 counters_get_running(const struct cpu *cpu);

/* Sets the global enable bits to `counter_bits`. All bits are set at reset. */
void counters_set_enabled(struct cpu *cpu, u64 counter_bits);
u64 counters_get_enabled(const struct cpu *cpu);

/* Freezes the counters in `counter_bits` regardless of their enable bits, and unfreezes all others. */
void counters_set_frozen(struct cpu *cpu, u64 counter_bits);

/* These access the global status register. An overflow sets a counter's bit; the units own the other bits. */
u64 counters_get_status(const struct cpu *cpu);
void counters_change_status(struct cpu *cpu, u64 clear, u64 set);

/* These implement the guest's MSR accesses to the global status register, to which faults apply. */
u64 counters_guest_read_status(struct cpu *cpu);
void counters_guest_clear_status(struct cpu *cpu, u64 bits);
void counters_guest_set_status(struct cpu *cpu, u64 bits);

/* A vendor's unit implements these two hazards in its `reset` hook. */
bool is_counter_owned_by_firmware(
	const struct cpu *cpu);		     /* One counter runs at entry, with its interrupt off. */
bool is_status_stale(const struct cpu *cpu); /* Clearable status bits are set at entry. */

/* Returns true if a fault stops all counting and sampling. Units with their own counters must also stop. */
bool is_pmu_dead(const struct cpu *cpu);

/* Returns true if a fault makes RDMSR and WRMSR of the counter's value or selector raise #GP. */
bool counter_is_missing(const struct cpu *cpu, unsigned counter_index);
