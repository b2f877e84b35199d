/*
 * The loop cache is the fast path for loops. It records a cycle of up to MAX_LOOP_BLOCKS simple blocks whose
 * branches are all predicted. Later iterations are only compared with that cycle, and their events are
 * counted in bulk when the loop exits.
 */
#pragma once

#include "model/core/predictor.h"
#include "model/core/timeline_state.h"

#define MAX_LOOP_BLOCKS 16

struct loop_block {
	const struct block *block;
	const struct loop_block *next;
	u64 rip;   /* An indirect branch may reach the same block at another mapping of its page. */
	u8 branch; /* type of the branch that exits the block, or NO_EVENT */
};

struct loop_cache {
	const struct loop_block *expected; /* next block of the loop, or NULL if the cache is inactive */
	u32 cycles, blocks_run;		   /* uncounted totals; `cycles` includes the running block */
	unsigned length, depth;		   /* number of recorded blocks, and call depth */
	bool has_cache_control;		   /* The loop contains CLFLUSH or a prefetch. */
	struct loop_block blocks[MAX_LOOP_BLOCKS];
};

static inline bool is_call(enum event branch)
{
	return branch == EV_CALL || branch == EV_INDIRECT_CALL;
}

/* Advances to `block` and returns true if it continues the cached loop and ends before the deadline. */
static inline bool loop_cache_advance(struct loop_cache *cache, const struct block *block, u64 rip,
				      const struct timeline *timeline)
{
	const struct loop_block *expected = cache->expected;
	const u32 cycles = cache->cycles + block->common[EV_CYCLES];

	if (!expected || block != expected->block || rip != expected->rip ||
	    !is_before_deadline(timeline, cycles))
		return false;
	cache->cycles = cycles;
	cache->blocks_run++;
	cache->expected = expected->next;
	return true;
}

static inline void loop_cache_clear(struct loop_cache *cache)
{
	cache->length = cache->depth = 0;
	cache->has_cache_control = false;
}

/* Appends `block`, whose branch was predicted, to the loop. Returns false if the loop cannot be cached. */
bool loop_cache_add_block(struct loop_cache *cache, const struct block *block, u64 rip, enum event branch);

/* Returns whether `block` at `rip` is the first recorded block, so that the cycle is complete. */
bool loop_cache_is_closed_by(const struct loop_cache *cache, const struct block *block, u64 rip);

/* Activates the cache when the first block of the loop starts. */
void loop_cache_start(struct loop_cache *cache);

/* Adds the events of the blocks completed since loop_cache_start() to `events`. Returns the running block. */
const struct loop_block *loop_cache_finish(struct loop_cache *cache, u32 *events,
					   struct predictor *predictor);
