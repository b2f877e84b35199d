/* Switches the boot CPU from the firmware's environment to the kernel's, and back for firmware calls. */
#pragma once

#include "cpu/machine.h"

/* Returns the required size of machine.heap for `processor_count` CPUs plus `extra` bytes for the caller. */
size_t get_heap_size(unsigned processor_count, size_t extra);

/*
 * Returns an error message if the kernel cannot run in the CPU state that the firmware set up, or else NULL.
 */
const char *cpu_check_supported(void);

/*
 * Makes the boot CPU discard NMIs while the firmware's descriptor tables are loaded, from now on. Remove the
 * handler before returning to the firmware, which unloads the image.
 */
void cpu_install_firmware_nmi_handler(void);
void cpu_remove_firmware_nmi_handler(void);

/*
 * Calls main(argument) with the kernel's stack, tables and APIC settings, after initializing the clock and
 * before starting the APs. memory_init() must have been called.
 */
_Noreturn void cpu_take_over(const struct machine *machine, void (*main)(void *), void *argument);

/*
 * Calls function(argument) with the firmware's CPU state and stack, and with interrupts disabled. During the
 * call LINT1 is masked, and NMIs from other sources are discarded.
 */
void cpu_call_firmware(void (*function)(void *), void *argument);
