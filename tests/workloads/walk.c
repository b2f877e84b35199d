#include "workloads/walk.h"

#include "cpu/paging.h"

const void *walk_pages;

void map_walk_pages(void)
{
	if (walk_pages)
		return;

	u8 *page = memory_alloc(PAGE_SIZE, PAGE_SIZE);

	page[0] = OPCODE_RET;
	walk_pages = paging_map_alias(page, WALK_PAGES * PAGE_SIZE, PAGE_USER | PAGE_EXEC | PAGE_REPEAT);
}
