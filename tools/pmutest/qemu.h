/* Builds the QEMU command line for a run. */
#pragma once

#include "boot_options.h"

/* These flags of `pmutest run` describe the machine. NULL selects a flag's default. */
struct machine_flags {
	char *profile, *cpuid_dump, *seed;
	GStrv faults, hazards;
	gboolean no_model, kvm, dry_run;
	char *smp, *qemu, *ovmf, *image;
	char **extra_arguments;
};

struct qemu_command {
	GPtrArray *argv; /* NULL-terminated */
	guint cpu_count;
	int descriptors[3]; /* file descriptors that `argv` names and QEMU must inherit */
	guint descriptor_count;
};

/*
 * Returns the modelled CPU, such as "GenuineIntel-6-8F", or NULL if it is known only at boot. The caller
 * frees the string.
 */
char *get_machine_cpu_model(const struct machine_flags *flags);

/*
 * Returns a command whose standard output is the guest's serial port. Exits with an error if `flags` are
 * invalid or contradictory.
 */
struct qemu_command build_qemu_command(const struct machine_flags *flags, const struct boot_options *options);
