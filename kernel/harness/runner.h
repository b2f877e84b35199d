/* The runner probes the CPUs under test, and runs a test on all of them. */
#pragma once

#include "harness/test.h"

/* A test that nested NMIs abort is run at most this number of times in a round. */
#define MAX_TEST_ATTEMPTS 8

/* The CPUs of a group have identical `cpu` and `pmu` lines in the log. */
struct cpu_group {
	struct cpuset cpus;
	const struct pmu *pmu; /* PMU of the group's first CPU */
	struct cpu_group *next;
};

struct runner {
	struct cpuset selected_cpus; /* CPUs that the options select */
	struct cpuset online_cpus;   /* selected CPUs that started and have not hung */
	struct cpu_group *cpu_groups;
};

#define for_each_cpu_group(group, runner) \
	for (const struct cpu_group *(group) = (runner)->cpu_groups; group; (group) = (group)->next)

static inline struct test *get_cpu_test(const struct cpu *cpu)
{
	return cpu->test;
}

typedef bool pmu_comparator(const struct pmu *a, const struct pmu *b);

/* Probes the PMU of every selected CPU, and groups the CPUs for which `is_same_group` returns true. */
void runner_init(struct runner *runner, const struct boot_info *boot, pmu_comparator *is_same_group);

/* Runs `test_case` on the online CPUs, each of which stores its own result. Returns the CPUs that hung. */
struct cpuset runner_run_test(struct runner *runner, const struct test_case *test_case, u64 round,
			      u64 stimulus);

/* Restores every PMU to the state that the probe found. */
void runner_restore_pmus(struct runner *runner);

/* Returns the CPUs that are running the current test concurrently. */
const struct cpuset *runner_get_active_cpus(void);

/* Runs the current test on this CPU, and cleans up after it. */
void execute_test(void *unused);
