/* Creates and resets the machine's CPUs, and describes their topology. */
#pragma once

#include "model/settings.h"

/*
 * Describes the topology given by -smp. In an APIC ID, the bits below `core_shift` identify the thread, and
 * the bits from `package_shift` up identify the package.
 */
struct topology {
	unsigned core_threads, package_threads;
	unsigned core_shift, package_shift;
};

/*
 * Validates the settings without QEMU, instead of machine_create(). Returns NULL, or a message about an unmet
 * requirement that the caller frees with g_free().
 */
char *machine_check_settings(const struct settings *new_settings, unsigned core_threads);

void machine_create(const struct settings *new_settings);
void machine_reset(void);

const struct profile *machine_get_profile(void);
const struct topology *machine_get_topology(void);
unsigned machine_get_cpu_count(void);

struct cpu *machine_get_cpu(unsigned index);
struct cpu *machine_find_cpu(const void *object);

/* Returns the CPU that the calling thread runs, or NULL. */
struct cpu *machine_get_current_cpu(void);
