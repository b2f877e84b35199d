/*
 * Describes one logical CPU of the model. Only the thread that runs the CPU uses its state, so it has no
 * lock.
 */
#pragma once

#include "lib/bits.h"

#define MAX_CPUS 255
#define TSC_HZ	 UINT64_C(1000000000)

/* The vendor selects the PMU architecture: Hygon uses AMD's, and Zhaoxin uses Intel's. */
enum vendor { VENDOR_AMD, VENDOR_INTEL };

struct cpuid {
	u32 eax, ebx, ecx, edx;
};

struct cpu {
	unsigned index;
	u32 apic_id;
	struct cpu *sibling; /* other thread of the core with -smp threads=2, otherwise NULL */
	const struct core_type *core_type;
	enum vendor vendor;
	unsigned family, model, stepping;
	u32 microcode;
	/* With the hazard `hypervisor`, the CPU has only the features of KVM's virtual PMU, and no errata. */
	bool virtual;

	/* The remaining fields are private to the engine. */
	u64 random_state;
	u32 tsc_aux;
	bool duplicate_next_nmi; /* The next NMI is delivered twice. Other CPUs may set this. */
	struct qemu_cpu *qemu;
	struct units *units;
	struct timeline *timeline;
	struct counter_set *counters;
	struct apic *apic;
	struct signals *signals;
};

/* Returns a CPUID leaf as the profile or dump defines it. */
struct cpuid get_profile_cpuid(const struct cpu *cpu, u32 leaf, u32 subleaf);

/*
 * Returns a CPUID leaf as the guest reads it, after the hazards and the units' `cpuid` hooks have modified
 * it. Units use this function to detect features.
 */
struct cpuid get_guest_cpuid(struct cpu *cpu, u32 leaf, u32 subleaf);

/*
 * Prints "model: misuse: ..." for an operation that the vendor documents as undefined. Each `format` is
 * printed at most MAX_REPORTS_PER_FORMAT times.
 */
void report_misuse(const struct cpu *cpu, const char *format, ...) PRINTF(2, 3);
