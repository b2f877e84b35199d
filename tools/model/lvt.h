/* The PMU interrupts its CPU through the local APIC's performance LVT entry or AMD's extended LVT entries. */
#pragma once

#include "model/cpu.h"

#define EXTENDED_LVTS 4

/* Extended entry n is LVT_EXTENDED + n. */
enum lvt { LVT_EXTENDED, LVT_PERFORMANCE = EXTENDED_LVTS, LVT_ENTRIES };

/*
 * Calls the units' `pmi` hooks, then signals LVT_PERFORMANCE after a random skid. On Intel, delivery masks
 * the entry.
 */
void pmi_raise(struct cpu *cpu);

/*
 * Delivers the interrupt after `delay` cycles, or at the next halt if that is earlier. The LVT entry is read
 * at delivery, and nothing is delivered if it is masked.
 */
void lvt_signal(struct cpu *cpu, enum lvt entry, u64 delay);

/* Returns a random skid in cycles. One in LONG_SKID_ONE_IN is drawn from the range up to the maximum skid. */
u64 get_random_skid(struct cpu *cpu);

/*
 * Defers delivery for the LVT entries in the bitmask `entries`, even across halts, until a later call omits
 * them.
 */
void lvt_hold(struct cpu *cpu, unsigned entries);

/* Raises an NMI that bypasses the LVT. The CPU takes it before the next instruction, or latches it. */
void nmi_raise(struct cpu *cpu);
