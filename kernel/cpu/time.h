/* Provides timekeeping from a platform timer that all CPUs share, and sleep functions. */
#pragma once

#include "lib/bits.h"

#define US_PER_MS     UINT64_C(1000)
#define US_PER_SECOND UINT64_C(1000000)

/*
 * Returns the monotonic time in microseconds since the kernel started. It reads a device register, so do not
 * call it inside a measurement window.
 */
u64 get_time_us(void);

/* Returns the name of the clock source: "pm-timer", "hpet" or "tsc". */
const char *get_time_source(void);

/*
 * Returns the TSC frequency from CPUID leaf 0x15, or else calibrated to about 0.1%. Core and reference cycles
 * may count at other rates.
 */
u64 get_tsc_hz(void);

/* Halts for at least `us` microseconds. NMIs are handled during the halt. */
void cpu_sleep_us(u64 us);

/*
 * Returns the method of entering a C-state deeper than C1: "port" (AMD's C-state I/O address), "mwait", or
 * NULL.
 */
const char *cpu_get_deep_sleep_method(void);

/*
 * Sleeps for at least `us` microseconds with the deep sleep method, or with HLT if there is none. The CPU may
 * demote the requested C-state.
 */
void cpu_deep_sleep_us(u64 us);
