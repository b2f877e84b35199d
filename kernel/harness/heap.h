/*
 * Each CPU has a heap for the test that it runs. The memory is accessible from ring 3 and physically
 * contiguous. The harness frees all of it before the next test.
 */
#pragma once

#include "cpu/memory.h"

#define TEST_HEAP_SIZE	   (256 * KIB)
#define WORKLOAD_DATA_SIZE (5 * PAGE_SIZE) /* the largest data area that a workload accesses */

struct test;

struct test_heap {
	u8 *base; /* page-aligned */
	u64 physical_base;
	size_t used_size;
	void *workload_data; /* NULL until test_get_workload_data() allocates it */
};

/*
 * Returns `size` zeroed bytes. `alignment` is a power of two, at most PAGE_SIZE. Exhausting the heap is a bug
 * in the test, and raises #UD.
 */
void *test_alloc(struct test *t, size_t size, size_t alignment);

/* These macros return one zeroed object of `type`, or an array of `count` objects. */
#define TEST_ALLOC_ARRAY(t, type, count) ((type *)test_alloc(t, (count) * sizeof(type), _Alignof(type)))
#define TEST_ALLOC(t, type)		 TEST_ALLOC_ARRAY(t, type, 1)

/* Frees `allocation` and every allocation that was made after it. */
void test_free_from(struct test *t, const void *allocation);

/*
 * Returns WORKLOAD_DATA_SIZE page-aligned bytes for `workload_run.data`. The first call in a test allocates
 * and zeroes them, and later calls return the same memory.
 */
void *test_get_workload_data(struct test *t);

/* Returns the physical address of `pointer`, which points into the heap. */
u64 test_get_physical_address(const struct test *t, const void *pointer);
