/* Simulates one CPU's caches and TLBs. All levels, including L3, are private to the CPU. */
#pragma once

#include "model/cpu.h"
#include "model/events.h"

#define L1_BYTES       (32 * KIB)
#define L2_BYTES       (512 * KIB)
#define L3_BYTES       (8 * MIB)
#define L1_TLB_ENTRIES 64
#define L2_TLB_ENTRIES 2048

struct memory;

/* Returns a memory hierarchy with empty caches and TLBs. */
struct memory *memory_create(void);
void memory_destroy(struct memory *memory);

/*
 * Look up `access->address` in the TLBs and in the caches, respectively. Both record the hit level in
 * `access`, and add the misses and their cycles to `events`. If memory_translate() sets `access->page_shift`
 * to 0, the address is unmapped and the caller must skip memory_access_caches().
 */
void memory_translate(struct memory *memory, const struct cpu *cpu, bool fetch, struct access *access,
		      u32 *events);
void memory_access_caches(struct memory *memory, bool fetch, struct access *access, u32 *events);

void memory_flush_line(struct memory *memory, u64 physical);
void memory_flush_tlbs(struct memory *memory);
void memory_flush_core(struct memory *memory); /* Flushes everything except the L3 cache. */
