/* All CPUs share one set of page tables, in which memory and devices are identity-mapped. */
#pragma once

#include "cpu/memory.h"

enum page_flags {
	PAGE_USER = 1 << 0,
	PAGE_WRITE = 1 << 1,
	PAGE_EXEC = 1 << 2,
	PAGE_LARGE = 1 << 3,  /* 2 MiB pages; the memory must be 2 MiB-aligned */
	PAGE_REPEAT = 1 << 4, /* every page of the alias maps the first page of the memory */
};

/*
 * Maps `size` bytes of page-aligned `memory` at a new virtual address with guard pages on both sides, and
 * returns that address. `flags` is a mask of enum page_flags. Any CPU may call it, and the mapping is visible
 * to all CPUs. Aliases are never unmapped, and each uses at least one page for its page tables.
 */
void *paging_map_alias(const void *memory, size_t size, unsigned flags);

/* Maps a device's registers or frame buffer, uncached, at their physical address. */
void paging_map_device(u64 address, size_t size);

/*
 * Returns `address` as a pointer, or NULL unless all `size` bytes are mapped. It also works under the
 * firmware's page tables.
 */
const void *read_mapped(u64 address, size_t size);

/*
 * Returns the image's load address. Subtract it from a runtime address to get the address in
 * build/pmutest.elf.
 */
u64 get_image_base(void);
bool image_contains(u64 address);
