#include "harness/heap.h"

#include "harness/test.h"
#include "lib/string.h"

void *test_alloc(struct test *t, size_t size, size_t alignment)
{
	size_t offset = align_up(t->heap.used_size, alignment);

	if (size > TEST_HEAP_SIZE - offset)
		__builtin_trap();
	t->heap.used_size = offset + size;
	return memset(t->heap.base + offset, 0, size);
}

void test_free_from(struct test *t, const void *allocation)
{
	t->heap.used_size = (const u8 *)allocation - t->heap.base;
	if ((u64)t->heap.workload_data >= (u64)allocation)
		t->heap.workload_data = NULL;
}

void *test_get_workload_data(struct test *t)
{
	if (!t->heap.workload_data)
		t->heap.workload_data = test_alloc(t, WORKLOAD_DATA_SIZE, PAGE_SIZE);
	return t->heap.workload_data;
}

u64 test_get_physical_address(const struct test *t, const void *pointer)
{
	return t->heap.physical_base + ((const u8 *)pointer - t->heap.base);
}
