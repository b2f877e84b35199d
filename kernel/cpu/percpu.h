/* Defines the per-CPU data. The boot CPU has index 0, and the others follow in MADT order. */
#pragma once

#include "cpu/x86.h"
#include "lib/cpuset.h"

/*
 * A CPU's struct cpu and all of its stacks are in one area aligned to CPU_AREA_SIZE, so masking RSP yields
 * the structure. Unlike a segment base, ring 3 cannot corrupt this lookup.
 */
#define CPU_AREA_SIZE (128 * KIB)

struct nmi_state;
struct pmu;
struct test;

struct cpu {
	/* The higher layers own these three objects. Assembly can address them at offsets 0, 8 and 16. */
	struct nmi_state *nmi;
	struct pmu *pmu;
	struct test *test;

	unsigned index;
	u32 apic_id;
	unsigned socket;
	unsigned core; /* within the socket */
	unsigned thread;
	bool online; /* started, and not taken offline since */
};

/* Returns the current CPU. It is valid anywhere in ring 0, including an NMI taken from either ring. */
static inline struct cpu *this_cpu(void)
{
	u64 area;

	__asm__("mov %%rsp, %0" : "=r"(area));
	return (struct cpu *)(area & -CPU_AREA_SIZE);
}

/* Returns the number of CPUs that the firmware lists, including offline ones. */
unsigned get_cpu_count(void);

/* Returns the CPU with that `index`, or NULL if `index` is not below get_cpu_count(). */
struct cpu *get_cpu(unsigned index);

const struct cpuset *get_present_cpus(void);
const struct cpuset *get_online_cpus(void);

/* Declares `struct cpu *iterator`, and runs the loop body for each present CPU in `set`. */
#define for_each_cpu(iterator, set)                                                 \
	for (struct cpu * (iterator) = get_cpu(cpuset_find_next(set, 0)); iterator; \
	     (iterator) = get_cpu(cpuset_find_next(set, (iterator)->index + 1)))
