/*
 * Follows each CPU from block to block. A block is counted at the next callback, when its last executed
 * instruction and its branch target are known.
 */
#pragma once

#include "model/core/block.h"
#include "model/cpu.h"

/*
 * A variant specifies how blocks are instrumented. Each CPU selects its own, and QEMU caches the translations
 * of all variants.
 */
enum { VARIANT_COUNTED = 1, VARIANT_MEMORY = 2, VARIANT_STEPS = 4 };

unsigned stream_get_variant(const struct cpu *cpu);

/* Attaches the CPU's timeline and clears its execution state. */
void stream_reset(struct cpu *cpu);

/* QEMU calls these at the start of a block, at a data access, and after unwinding a block. */
void on_block(unsigned index, void *block);
void on_access(unsigned index, u32 info, u64 address, void *position);
void on_unwound(void *object);

/* Counts the running block's instructions before `position`, and flushes the pending events. */
void stream_advance_to(struct cpu *cpu, unsigned position);

/* Exits the block. EIP must already point past the instruction that the model emulated. */
_Noreturn void stream_resume(struct cpu *cpu);

/*
 * Counts the executed instructions and fires the due timers. It is called between blocks, before a delivery.
 */
void stream_pause(struct cpu *cpu);

/* Records that the instruction at EIP raised an exception. Returns false if it is a software interrupt. */
bool stream_on_fault(struct cpu *cpu);

/* Counts an interrupt or exception that transferred control from `from` to EIP. */
void stream_on_delivery(struct cpu *cpu, enum event kind, u64 from);
