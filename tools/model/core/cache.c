#include "model/core/cache.h"

#include <glib.h>
#include <string.h>

void cache_create(struct cache *cache, size_t entries)
{
	cache->set_mask = entries / CACHE_WAYS - 1;
	cache->sets = g_malloc0_n(entries, sizeof(u64));
}

void cache_destroy(struct cache *cache)
{
	g_free(cache->sets);
}

void cache_clear(struct cache *cache)
{
	memset(cache->sets, 0, (cache->set_mask + 1) * sizeof(*cache->sets));
}
