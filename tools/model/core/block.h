/* Describes a QEMU translation block: straight-line code in which only the last instruction can branch. */
#pragma once

#include "model/core/decode.h"

/* This vector holds the first four events of enum event, which almost every instruction causes. */
typedef u32 common_events __attribute__((vector_size(16), aligned(4), may_alias));

/* Adds `cycles` with a vector operation, because a scalar store would stall the host's next vector load. */
static inline void add_cycles(u32 *events, u32 cycles)
{
	*(common_events *)events += (common_events){ 0, 0, cycles, 0 };
}

struct block {
	common_events common;
	/* This is the address at translation. QEMU also runs the block at other mappings of its page. */
	u64 address;
	u16 count, size;
	u8 branch;  /* branch type of the last instruction */
	bool fused; /* The last instruction is fused. */
	/* Its event totals describe it completely, and it cannot exit early by itself. */
	bool is_simple;
	bool loops;		      /* It is simple and branches directly to its own start. */
	bool has_inner_cache_control; /* An instruction after the first has ROLE_CACHE_CONTROL. */
	/* An instruction after the first is XBEGIN or XABORT, which QEMU 7.2 decodes as MOV. */
	bool has_inner_tsx;
	/* The last instruction has not executed if the next block starts at its address. */
	bool may_exit_early;
	u16 rare_end;	 /* index after the last instruction that has an `event` */
	u64 rare_events; /* bitmask of its instructions' `event` fields */
	struct insn insns[];
};

static inline common_events insn_get_common_events(const struct insn *insn)
{
	return (common_events){ 1, insn->ops, insn->cycles, insn->ends_fetch };
}

static inline void block_add_rare_events(const struct block *block, u32 *events, u32 times)
{
	for (const struct insn *insn = block->insns; insn < block->insns + block->rare_end; insn++)
		if (insn->event != NO_EVENT)
			events[insn->event] += insn->amount * times;
}

/*
 * Returns the block for `count` instructions at `address`. Blocks are never freed, but equal blocks are
 * shared, so retranslation uses no additional memory.
 */
const struct block *block_intern(u64 address, const struct insn *insns, size_t count);
