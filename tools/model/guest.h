/*
 * Accesses the guest's registers and memory. Registers are valid only in a timer callback or a `step` hook.
 */
#pragma once

#include "model/cpu.h"

#define RFLAGS_CF	  BIT(0)
#define RFLAGS_PF	  BIT(2)
#define RFLAGS_AF	  BIT(4)
#define RFLAGS_ZF	  BIT(6)
#define RFLAGS_SF	  BIT(7)
#define RFLAGS_IF	  BIT(9)
#define RFLAGS_DF	  BIT(10)
#define RFLAGS_OF	  BIT(11)
#define RFLAGS_RF	  BIT(16)
#define RFLAGS_ARITHMETIC (RFLAGS_CF | RFLAGS_PF | RFLAGS_AF | RFLAGS_ZF | RFLAGS_SF | RFLAGS_OF)

#define CR4_TSD	 BIT(2)
#define CR4_PCE	 BIT(8)
#define CR4_LA57 BIT(12)

#define PAGE_SHIFT 12
#define PAGE_BYTES BIT(PAGE_SHIFT)

/* The general registers are listed in the order of their instruction encoding. */
enum reg { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15, RIP, RFLAGS };

u64 guest_get_register(const struct cpu *cpu, enum reg reg);
void guest_get_xmm(const struct cpu *cpu, unsigned number, u8 value[16]);
u64 guest_get_cr4(const struct cpu *cpu);

/* Returns the current ring, RING_USER or RING_KERNEL. */
u8 guest_get_ring(const struct cpu *cpu);

struct mapping {
	u64 physical;
	u8 page_shift;
	bool writable, accessed, dirty, uncached;
};

/* Walks the page tables without setting accessed or dirty bits. Returns false if `address` is unmapped. */
bool guest_translate(const struct cpu *cpu, u64 address, struct mapping *mapping);

/*
 * These access `size` bytes at linear `address`, with no privilege check. They return false if a page is
 * unmapped.
 */
bool guest_read(const struct cpu *cpu, u64 address, void *data, size_t size);
bool guest_write(const struct cpu *cpu, u64 address, const void *data, size_t size);
