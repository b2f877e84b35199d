#include "cpu/memory.h"

#include "cpu/x86.h"
#include "lib/string.h"

static u64 next_free;
static u64 heap_end;

void memory_init(void *start, size_t size)
{
	next_free = (u64)start;
	heap_end = next_free + size;
}

void *memory_reserve(size_t size, size_t alignment)
{
	u64 old_next_free = __atomic_load_n(&next_free, __ATOMIC_RELAXED);
	u64 start;

	do {
		start = align_up(old_next_free, max_u64(alignment, CACHE_LINE));
		if (start > heap_end || size > heap_end - start)
			__builtin_trap();
	} while (!__atomic_compare_exchange_n(&next_free, &old_next_free, start + size, false,
					      __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	return (void *)start;
}

void *memory_alloc(size_t size, size_t alignment)
{
	return memset(memory_reserve(size, alignment), 0, size);
}
