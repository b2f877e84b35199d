/* The interface between boot/ and the kernel consists of the machine's description and two callbacks. */
#pragma once

#include "console/console.h"
#include "console/display.h"
#include "cpu/machine.h"
#include "lib/options.h"

#define BOOT_NAME_SIZE	    64
#define BOOT_WARNINGS	    8
#define BOOT_WARNING_SIZE   200
#define WORKLOAD_FILE_LIMIT (1 * MIB)

struct boot_info {
	struct options options;
	const char *options_error; /* the error message for invalid options, or NULL */

	/* These strings come from SMBIOS and UEFI. They may contain any bytes, and are empty if unknown. */
	char vendor[BOOT_NAME_SIZE];
	char product[BOOT_NAME_SIZE];
	char firmware[BOOT_NAME_SIZE];

	/* These become the log's `warning` lines. A CPU that fails to start is marked offline instead. */
	char warnings[BOOT_WARNINGS][BOOT_WARNING_SIZE];
	unsigned warning_count;

	struct machine machine;
	struct uarts uarts;
	struct framebuffer framebuffer;

	/* The contents of the file that workload= names, or NULL if it is not on the boot volume. */
	const void *workload;
	size_t workload_size;

	/*
	 * Appends the console output since the previous call to the log file. It calls the firmware, so it
	 * must run on the boot CPU with no NMI source armed there. Returns NULL on success. The first failure
	 * returns a warning message and disables saving. The kernel makes a final call after
	 * run_selected_tests().
	 */
	const char *(*save_log)(void);

	/* Powers the machine off or resets it. Returns only on failure. */
	void (*finish_run)(enum finish_action action);
};

/*
 * Takes control of the machine, with interrupts disabled. The caller has called memory_init() on
 * machine.heap.
 */
_Noreturn void kernel_main(struct boot_info *info);
