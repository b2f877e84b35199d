/*
 * A workload is code with known event counts. tests/workloads/workload.inc has the macros that declare one.
 */
#pragma once

#include "pmu/window.h"

/* `start` is a function u64 start(u64 iterations, void *data). It follows the System V ABI in ring 0 or 3. */
struct workload {
	const char *name;
	const char *summary;
	const u8 *start, *end;
	u64 events_per_iteration[EV_KNOWN_COUNT];
};

static inline bool workload_contains(const struct workload *workload, u64 address)
{
	return address >= (u64)workload->start && address < (u64)workload->end;
}

/* Returns the registered workload at `index`, or NULL if `index` is out of range. */
const struct workload *get_workload(size_t index);

struct workload_run {
	const struct workload *workload;
	u64 iterations; /* at least 1 */
	unsigned ring;	/* 0 or 3 */
	void *data;	/* second argument of `workload->start` */
};

/* Executes `run` inside `window`, or directly if `window` is NULL. Returns the workload's return value. */
u64 run_workload_in_window(const struct workload_run *run, const struct window *window);

/* Returns the event select bit that enables counting in `ring`. */
static inline u64 get_ring_flag(unsigned ring)
{
	return ring ? EVTSEL_USR : EVTSEL_OS;
}
