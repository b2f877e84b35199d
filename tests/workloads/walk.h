/* load_walk and call_walk use many linear aliases of one physical page, which a TLB cannot coalesce. */
#pragma once

#include "workloads/workloads.h"

#define WALK_PAGES 16384

/* This is twice the capacity of the largest TLB, so even optimal replacement misses half of the accesses. */
#define PAGES_BEYOND_TLB 8192

/* Points to the aliases, or is NULL before map_walk_pages(). Each page starts with a RET. */
extern const void *walk_pages;

/* This `.prepare` callback maps the aliases on its first call. */
void map_walk_pages(void);
