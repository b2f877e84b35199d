/* A physical page that contains a copy of jump_ring is mapped twice: as a 4 KiB page and in a 2 MiB page. */
#pragma once

#include "suites/ibs/stream.h"

struct page_mapping {
	u64 page_size;
	u64 physical;	      /* physical address of the first instruction */
	struct workload ring; /* jump_ring at its linear address in this mapping */
};

extern struct page_mapping large_page_mapping;

/* This `.prepare` callback creates both mappings on its first call. */
void prepare_page_mappings(void);

/* Checks that fetch samples from each mapping report its page size, as decoded by the driver. */
void expect_fetch_page_sizes(struct test *t);
