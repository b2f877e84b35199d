/* Runs a function on several CPUs concurrently. The APs are halted between calls. */
#pragma once

#include "cpu/percpu.h"

/* Starts the APs. An AP that does not respond stays offline. The contents of `low_pages` are preserved. */
void smp_start(u64 low_pages);

/*
 * Runs function(argument) on each online CPU in `cpus`, including the boot CPU if it is a member, and waits
 * for all of them. Only the boot CPU calls it.
 *
 * The timeout of `timeout_us` starts when the boot CPU's own call returns, and restarts at each
 * smp_touch_watchdog(). A CPU that times out, or takes an exception outside trap_catch(), is marked offline
 * and is sent INIT, so that it makes no further memory accesses. Returns the CPUs that this call took
 * offline.
 */
struct cpuset smp_run(const struct cpuset *cpus, void (*function)(void *), void *argument, u64 timeout_us);

/* Restarts the timeout of smp_run(). Call it from a long-running function that has its own bound. */
void smp_touch_watchdog(void);

/* The boot CPU calls the hook about once a second while it waits in smp_run. NULL removes it. */
void smp_set_waiting_hook(void (*hook)(void));
