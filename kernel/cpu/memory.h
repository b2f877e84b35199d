/* This bump allocator manages one block of memory from the firmware. Allocations are never freed. */
#pragma once

#include "lib/bits.h"

#define PAGE_SIZE	(4 * KIB)
#define LARGE_PAGE_SIZE (2 * MIB)

/* The heap reserves at least these sizes for the layers above cpu/. */
#define MEMORY_PER_CPU (640 * KIB)
#define MEMORY_SHARED  (24 * MIB)

void memory_init(void *start, size_t size);

/*
 * Returns `size` bytes of zeroed, identity-mapped ring 0 memory, aligned to `alignment` (a power of two) and
 * at least to a cache line. Any CPU may call it. Heap exhaustion is a bug, and raises #UD.
 */
void *memory_alloc(size_t size, size_t alignment);

/* Allocates like memory_alloc(), but does not zero the memory. */
void *memory_reserve(size_t size, size_t alignment);
