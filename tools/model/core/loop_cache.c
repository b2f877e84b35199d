#include "model/core/loop_cache.h"

bool loop_cache_add_block(struct loop_cache *cache, const struct block *block, u64 rip, enum event branch)
{
	if (!block->is_simple || cache->length == MAX_LOOP_BLOCKS || (branch == EV_RETURN && !cache->depth))
		return false;
	cache->has_cache_control |= block->insns->role == ROLE_CACHE_CONTROL;
	cache->depth += is_call(branch) - (branch == EV_RETURN);
	cache->blocks[cache->length++] = (struct loop_block){ .block = block, .rip = rip, .branch = branch };
	return true;
}

bool loop_cache_is_closed_by(const struct loop_cache *cache, const struct block *block, u64 rip)
{
	return !cache->depth && block == cache->blocks[0].block && rip == cache->blocks[0].rip;
}

void loop_cache_start(struct loop_cache *cache)
{
	for (unsigned i = 0; i < cache->length; i++)
		cache->blocks[i].next = &cache->blocks[i + 1 < cache->length ? i + 1 : 0];
	cache->expected = cache->blocks[0].next;
	cache->cycles = cache->blocks[0].block->common[EV_CYCLES];
	cache->blocks_run = 0;
}

const struct loop_block *loop_cache_finish(struct loop_cache *cache, u32 *events, struct predictor *predictor)
{
	const u32 iterations = cache->blocks_run / cache->length,
		  remainder = cache->blocks_run % cache->length;

	for (unsigned i = 0; i < cache->length; i++) {
		const struct loop_block *entry = &cache->blocks[i];
		const u32 times = iterations + (i < remainder);

		*(common_events *)events += entry->block->common * times;
		block_add_rare_events(entry->block, events, times);
		events[EV_FUSED] += entry->block->fused * times;
		if (entry->branch != NO_EVENT)
			events[entry->branch] += times;

		/* A complete iteration leaves the return stack unchanged. */
		if (i < remainder && is_call(entry->branch))
			predictor_push_return(predictor, entry->rip + entry->block->size);
		else if (i < remainder && entry->branch == EV_RETURN)
			predictor_pop_return(predictor, entry->next->rip);
	}
	cache->expected = NULL;
	return &cache->blocks[remainder];
}
