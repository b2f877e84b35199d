/* These cases test the per-test allocator. */
#include "harness/test.h"

#include "case.h"

#define PHYSICAL_BASE 0x200000

/* Returns a test whose heap is filled with nonzero bytes. */
static struct test create_test(void)
{
	static _Alignas(PAGE_SIZE) u8 memory[TEST_HEAP_SIZE];

	return (struct test){ .heap = { .base = memset(memory, 0xff, sizeof(memory)),
					.physical_base = PHYSICAL_BASE } };
}

CASE(allocates_zeroed_aligned_memory)
{
	struct test t = create_test();

	assert_int_equal(*TEST_ALLOC(&t, u8), 0);

	u64 *array = TEST_ALLOC_ARRAY(&t, u64, 2);

	assert_int_equal(array[1], 0);
	assert_int_equal(test_get_physical_address(&t, array), PHYSICAL_BASE + sizeof(u64));
	assert_ptr_equal(test_alloc(&t, TEST_HEAP_SIZE - PAGE_SIZE, PAGE_SIZE), t.heap.base + PAGE_SIZE);
}

CASE(retains_workload_data_until_freed)
{
	struct test t = create_test();
	u64 *first = TEST_ALLOC(&t, u64), *data = test_get_workload_data(&t), *last = TEST_ALLOC(&t, u64);

	*data = 1;
	test_free_from(&t, last);
	assert_ptr_equal(test_get_workload_data(&t), data);
	assert_int_equal(*data, 1);
	test_free_from(&t, first);
	assert_ptr_equal(test_get_workload_data(&t), first);
}
