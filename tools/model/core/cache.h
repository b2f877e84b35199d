/* Implements a set-associative cache of keys with LRU replacement, which models both caches and TLBs. */
#pragma once

#include "lib/bits.h"

#define CACHE_WAYS 8

struct cache {
	u64 set_mask;
	/* Each set is in MRU order. A way holds its key plus 1, or 0 if it is empty. */
	u64 (*sets)[CACHE_WAYS];
};

/* Allocates an empty cache. `entries` must be a power of two and at least CACHE_WAYS. */
void cache_create(struct cache *cache, size_t entries);
void cache_destroy(struct cache *cache);
void cache_clear(struct cache *cache);

/* Removes `key` from the ways of `set` at or after `first`. Returns whether it was present. */
static inline bool cache_remove_key(u64 *set, unsigned first, u64 key)
{
#pragma GCC unroll 8
	for (unsigned way = first; way < CACHE_WAYS; way++) {
		if (set[way] == key + 1) {
			set[way] = 0;
			return true;
		}
	}
	return false;
}

/* Makes `key` the most recently used entry of its set. Returns whether it was already present. */
static inline bool cache_touch_key(struct cache *cache, u64 key)
{
	u64 *set = cache->sets[key & cache->set_mask];
	u64 moved = key + 1;

#pragma GCC unroll 8
	for (unsigned way = 0; way < CACHE_WAYS; way++) {
		const u64 old = set[way];

		set[way] = moved;
		if (old == key + 1)
			return true;
		if (!old)
			return cache_remove_key(set, way + 1, key);
		moved = old;
	}
	return false;
}

static inline void cache_evict_key(struct cache *cache, u64 key)
{
	cache_remove_key(cache->sets[key & cache->set_mask], 0, key);
}

/*
 * Returns whether `key` is the most recently used entry of its set, so that cache_touch_key() is unnecessary.
 */
static inline bool cache_is_most_recent(const struct cache *cache, u64 key)
{
	return cache->sets[key & cache->set_mask][0] == key + 1;
}
