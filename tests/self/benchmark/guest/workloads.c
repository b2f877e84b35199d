/* Runs each kernel workload under Linux between two markers for the profiler plugin, and prints its name. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "workloads/workloads.h"

#define INSTRUCTIONS 20000000
#define REPEATS	     3
#define PAGE_SIZE    4096
#define WALK_PAGES   64

extern const struct workload *const __start_workload_registry[], *const __stop_workload_registry[];

static void mark_interval(void)
{
	__asm__ volatile("xchg %bx, %bx");
}

static void *init_scratch_data(const struct workload *workload, struct walk walk)
{
	static u64 scratch[2 * PAGE_SIZE / sizeof(u64)];

	memset(scratch, 0, sizeof(scratch));
	init_workload_data(workload, scratch, walk, 1);
	return scratch;
}

int main(void)
{
	u8 *pages = mmap(NULL, WALK_PAGES * PAGE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct walk walk = { .pages = pages, .page_mask = WALK_PAGES - 1 };

	if (pages == MAP_FAILED) {
		perror("mmap");
		return 1;
	}
	memset(pages, OPCODE_RET, WALK_PAGES * PAGE_SIZE);

	for (const struct workload *const *entry = __start_workload_registry;
	     entry < __stop_workload_registry; entry++) {
		const struct workload *workload = *entry;
		u64 (*const run)(u64, void *) = (void *)workload->start;
		const u64 iterations = INSTRUCTIONS / workload->events_per_iteration[EV_INSTRUCTIONS];
		void *data = init_scratch_data(workload, walk);

		run(iterations / 100, data);
		for (int repeat = 0; repeat < REPEATS; repeat++) {
			mark_interval();
			run(iterations, data);
			mark_interval();
			puts(workload->name);
		}
	}
	return 0;
}
