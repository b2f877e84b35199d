/* boot/ passes this description of the machine to cpu/. */
#pragma once

#include "lib/bits.h"

#define LOW_MEMORY_END 0xa0000
#define LOW_PAGES_SIZE (8 * KIB)

/* Describes one CPU that the MADT lists. */
struct processor {
	u32 apic_id;
};

/* Locates a register in I/O or memory space. `address` is 0 if the register is absent. */
struct io_address {
	u64 address;
	bool in_memory;
};

struct timers {
	struct io_address pm_timer;
	bool pm_timer_32_bits;
	u64 hpet;
	u64 approximate_tsc_hz;
};

struct memory_range {
	u64 start;
	u64 size;
};

struct machine {
	struct processor *processors; /* the boot CPU first */
	unsigned processor_count;
	struct timers timers;
	struct memory_range heap; /* a multiple of LARGE_PAGE_SIZE */
	u64 low_pages; /* address of LOW_PAGES_SIZE bytes below 640 KiB for the AP trampoline, or 0 */
};
