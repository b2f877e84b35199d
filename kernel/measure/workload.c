#include "measure/workload.h"

#include "cpu/user.h"

extern const struct workload *const __start_workload_registry[], *const __stop_workload_registry[];

const struct workload *get_workload(size_t index)
{
	size_t count = __stop_workload_registry - __start_workload_registry;

	return index < count ? __start_workload_registry[index] : NULL;
}

static u64 run_in_ring3(const struct workload_run *run)
{
	return user_call(run->iterations, (u64)run->data, 0, 0, run->workload->start);
}

u64 run_workload_in_window(const struct workload_run *run, const struct window *window)
{
	static const struct window empty_window;

	if (!window)
		window = &empty_window;
	if (run->ring)
		return window_call((u64)run, 0, run_in_ring3, window);
	return window_call(run->iterations, (u64)run->data, run->workload->start, window);
}
