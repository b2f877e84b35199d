/* Tracks the instruction fetches and data accesses of the running block during memory simulation. */
#pragma once

#include "model/core/block.h"
#include "model/cpu.h"

#define DESCRIPTOR_CACHE_BITS 4

struct accesses {
	const struct cpu *cpu;
	struct memory *memory;
	u32 *events; /* event counts to increment */
	struct access fetch, data;
	const struct insn *accessor; /* instruction that performed `data` */

	/*
	 * Caches QEMU's decoded access descriptors, because querying QEMU costs as much as simulating a hit.
	 */
	struct access_descriptor {
		u32 info;
		u8 size;
		bool store;
	} descriptors[1 << DESCRIPTOR_CACHE_BITS];
};

struct accesses *accesses_create(const struct cpu *cpu, u32 *events);
void accesses_destroy(struct accesses *accesses);

void accesses_fetch_block(struct accesses *accesses, const struct block *block, u64 rip);

/*
 * Fetches `block`, and simulates its first instruction if that is CLFLUSH or a prefetch. The address
 * registers are valid only at the start of a block.
 */
void accesses_begin_block(struct accesses *accesses, const struct block *block, u64 rip);

/* Simulates a data access by `insn`. `info` is QEMU's access descriptor, which is never 0. */
void accesses_add_data_access(struct accesses *accesses, const struct insn *insn, u64 address, u32 info);

/* Uncounts the access of `insn`, which did not retire and will be executed again. */
void accesses_roll_back(struct accesses *accesses, const struct insn *insn);

/* Flushes the TLBs, and also the L1 and L2 caches if `include_caches` is set. */
void accesses_flush(struct accesses *accesses, bool include_caches);
