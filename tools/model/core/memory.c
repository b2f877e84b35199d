#include "model/core/memory.h"

#include <glib.h>
#include <string.h>

#include "model/core/block.h"
#include "model/core/cache.h"
#include "model/guest.h"

#define LINES_PER_PAGE	   (PAGE_BYTES / LINE_BYTES)
#define PREFETCH_THRESHOLD 2
#define WALK_CACHE_ENTRIES 16384

/* The bits of a walk cache key above the page number hold the number of TLB flushes. */
#define NEXT_EPOCH BIT(64 - PAGE_SHIFT)

static const u16 cache_latency[] = { [LEVEL_L2] = 10, [LEVEL_L3] = 42, [LEVEL_MEMORY] = 280 };
static const u16 tlb_latency[] = { [LEVEL_L2] = 7, [LEVEL_MEMORY] = 40 };

/* Lists the miss events of the data side and of the instruction side. */
static const struct side_events {
	enum event l1_miss, l2_miss, l2_tlb_hit, walk;
} side_events[] = {
	{ EV_L1D_MISS, EV_L2_MISS, EV_DTLB_L2_HIT, EV_DTLB_WALK },
	{ EV_L1I_MISS, EV_L2_CODE_MISS, EV_ITLB_L2_HIT, EV_ITLB_WALK },
};

struct memory {
	struct side {
		struct cache l1, l1_tlb, l2_tlb;
		u64 last_miss;
		unsigned sequential_misses; /* number of consecutive misses on ascending lines */
	} sides[ARRAY_SIZE(side_events)];
	struct cache l2, l3;

	/* The walk cache speeds up the model and has no effect on the simulated events. */
	u64 epoch;
	struct walk {
		u64 key;
		struct mapping mapping;
	} walks[WALK_CACHE_ENTRIES];
};

struct memory *memory_create(void)
{
	struct memory *memory = g_new0(struct memory, 1);

	for (size_t i = 0; i < ARRAY_SIZE(memory->sides); i++) {
		cache_create(&memory->sides[i].l1, L1_BYTES / LINE_BYTES);
		cache_create(&memory->sides[i].l1_tlb, L1_TLB_ENTRIES);
		cache_create(&memory->sides[i].l2_tlb, L2_TLB_ENTRIES);
	}
	memory->epoch = NEXT_EPOCH;
	cache_create(&memory->l2, L2_BYTES / LINE_BYTES);
	cache_create(&memory->l3, L3_BYTES / LINE_BYTES);
	return memory;
}

void memory_destroy(struct memory *memory)
{
	for (size_t i = 0; i < ARRAY_SIZE(memory->sides); i++) {
		cache_destroy(&memory->sides[i].l1);
		cache_destroy(&memory->sides[i].l1_tlb);
		cache_destroy(&memory->sides[i].l2_tlb);
	}
	cache_destroy(&memory->l2);
	cache_destroy(&memory->l3);
	g_free(memory);
}

/* Returns the mapping of the 4 KiB page that contains `address`, or NULL if it is unmapped. */
static inline const struct mapping *get_page_mapping(struct memory *memory, const struct cpu *cpu,
						     u64 address)
{
	const u64 page = address >> PAGE_SHIFT;
	struct walk *walk = &memory->walks[page % WALK_CACHE_ENTRIES];

	if (walk->key != (page | memory->epoch))
		walk->key =
			guest_translate(cpu, page << PAGE_SHIFT, &walk->mapping) ? page | memory->epoch : 0;
	return walk->key ? &walk->mapping : NULL;
}

static inline bool look_up_key(struct cache *cache, u64 key)
{
	return cache_is_most_recent(cache, key) || cache_touch_key(cache, key);
}

static inline enum level look_up_tlbs(struct side *side, u64 address, unsigned page_shift)
{
	const u64 page = (address >> page_shift) | (u64)page_shift << (64 - PAGE_SHIFT);

	if (look_up_key(&side->l1_tlb, page))
		return LEVEL_L1;
	return look_up_key(&side->l2_tlb, page) ? LEVEL_L2 : LEVEL_MEMORY;
}

/*
 * Trains the L2 prefetcher, which follows ascending lines to the end of a page. Returns whether it had
 * prefetched `line`.
 */
static bool train_prefetcher(struct side *side, u64 line)
{
	const bool is_sequential = line == side->last_miss + 1 && line % LINES_PER_PAGE;

	side->sequential_misses = is_sequential ? side->sequential_misses + 1 : 0;
	side->last_miss = line;
	return side->sequential_misses >= PREFETCH_THRESHOLD;
}

static inline enum level look_up_caches(struct memory *memory, struct side *side, u64 line)
{
	if (look_up_key(&side->l1, line))
		return LEVEL_L1;
	if (look_up_key(&memory->l2, line))
		return LEVEL_L2;
	const enum level found = look_up_key(&memory->l3, line) ? LEVEL_L3 : LEVEL_MEMORY;

	return train_prefetcher(side, line) ? LEVEL_L2 : found;
}

void memory_translate(struct memory *memory, const struct cpu *cpu, bool fetch, struct access *access,
		      u32 *events)
{
	const struct mapping *mapping = get_page_mapping(memory, cpu, access->address);

	if (!mapping) {
		access->physical = access->page_shift = 0;
		return;
	}
	const enum level tlb = look_up_tlbs(&memory->sides[fetch], access->address, mapping->page_shift);

	access->physical = mapping->physical | access->address % PAGE_BYTES;
	access->page_shift = mapping->page_shift;
	access->uncached = mapping->uncached;
	access->tlb = tlb;
	access->tlb_latency = tlb_latency[tlb];
	if (tlb == LEVEL_L1)
		return;
	events[tlb == LEVEL_L2 ? side_events[fetch].l2_tlb_hit : side_events[fetch].walk]++;
	add_cycles(events, tlb_latency[tlb]);
}

void memory_access_caches(struct memory *memory, bool fetch, struct access *access, u32 *events)
{
	const enum level cache = access->uncached ? LEVEL_MEMORY
						  : look_up_caches(memory, &memory->sides[fetch],
								   access->physical / LINE_BYTES);

	access->cache = cache;
	access->latency = cache_latency[cache];
	if (cache == LEVEL_L1)
		return;
	events[side_events[fetch].l1_miss]++;
	events[side_events[fetch].l2_miss] += cache > LEVEL_L2;
	events[EV_L3_MISS] += cache > LEVEL_L3;
	add_cycles(events, cache_latency[cache]);
}

void memory_flush_line(struct memory *memory, u64 physical)
{
	const u64 line = physical / LINE_BYTES;

	for (size_t i = 0; i < ARRAY_SIZE(memory->sides); i++)
		cache_evict_key(&memory->sides[i].l1, line);
	cache_evict_key(&memory->l2, line);
	cache_evict_key(&memory->l3, line);
}

void memory_flush_core(struct memory *memory)
{
	for (size_t i = 0; i < ARRAY_SIZE(memory->sides); i++)
		cache_clear(&memory->sides[i].l1);
	cache_clear(&memory->l2);
	memory_flush_tlbs(memory);
}

void memory_flush_tlbs(struct memory *memory)
{
	for (size_t i = 0; i < ARRAY_SIZE(memory->sides); i++) {
		cache_clear(&memory->sides[i].l1_tlb);
		cache_clear(&memory->sides[i].l2_tlb);
	}
	memory->epoch += NEXT_EPOCH;
	if (!memory->epoch) {
		memset(memory->walks, 0, sizeof(memory->walks));
		memory->epoch = NEXT_EPOCH;
	}
}
