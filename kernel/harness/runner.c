#include "harness/runner.h"

#include "cpu/paging.h"
#include "cpu/smp.h"
#include "cpu/time.h"
#include "harness/result.h"

#define MIN_CPU_MHZ 100

static const struct options *options;
static u64 longest_job_us;
static struct cpuset active_cpus;

const struct cpuset *runner_get_active_cpus(void)
{
	return &active_cpus;
}

/*
 * Returns the watchdog timeout in microseconds. A job is hung if no CPU completes a measurement window within
 * it. The timeout grows with the longest job so far, because an emulator runs all its CPUs on a few host
 * CPUs. It also covers the longest single window, which has `options->iterations` cycles.
 */
static u64 get_watchdog_timeout_us(void)
{
	u64 seconds = (options->effort == EFFORT_QUICK ? 20 : 600) + get_cpu_count();

	return seconds * US_PER_SECOND + 4 * longest_job_us +
	       options->iterations / MIN_CPU_MHZ * get_cpu_count();
}

static struct cpuset run_on_cpus(struct runner *runner, const struct cpuset *cpus, void (*function)(void *),
				 const void *argument)
{
	u64 start = get_time_us();
	struct cpuset hung = smp_run(cpus, function, (void *)argument, get_watchdog_timeout_us());

	if (cpuset_is_empty(&hung))
		longest_job_us = max_u64(longest_job_us, get_time_us() - start);
	cpuset_subtract(&runner->online_cpus, &hung);
	return hung;
}

static void probe_pmu(void *pmu)
{
	pmu_probe(pmu, options->intrusive);
}

static void init_cpu_context(void *boot)
{
	struct cpu *cpu = this_cpu();
	struct pmu *pmu = memory_alloc(sizeof(*pmu), CACHE_LINE);
	struct test *t = memory_alloc(sizeof(*t), CACHE_LINE);
	void *heap = memory_reserve(TEST_HEAP_SIZE, PAGE_SIZE);
	struct trap_frame trap;

	*t = (struct test){
		.boot = boot,
		.options = options,
		.cpu = cpu,
		.pmu = pmu,
		.heap = { .base = paging_map_alias(heap, TEST_HEAP_SIZE, PAGE_USER | PAGE_WRITE),
			  .physical_base = (u64)heap },
		.result = memory_reserve(sizeof(struct test_result), CACHE_LINE),
	};
	cpu->pmu = pmu;
	cpu->test = t;

	/* The platform suite reports `faulting_msr`. */
	if (trap_catch(probe_pmu, pmu, &trap)) {
		pmu->faulting_msr = trap.rcx;
		pmu->usable = 0;
	}
}

static void group_cpus(struct runner *runner, pmu_comparator *is_same_group)
{
	for_each_cpu(cpu, &runner->online_cpus) {
		struct cpu_group **group = &runner->cpu_groups;

		while (*group && !is_same_group((*group)->pmu, cpu->pmu))
			group = &(*group)->next;
		if (!*group) {
			*group = memory_alloc(sizeof(**group), CACHE_LINE);
			(*group)->pmu = cpu->pmu;
		}
		cpuset_add(&(*group)->cpus, cpu->index);
	}
}

void runner_init(struct runner *runner, const struct boot_info *boot, pmu_comparator *is_same_group)
{
	options = &boot->options;
	runner->selected_cpus = *get_present_cpus();
	if (!cpuset_is_empty(&options->cpus))
		cpuset_intersect(&runner->selected_cpus, &options->cpus);
	runner->online_cpus = runner->selected_cpus;
	cpuset_intersect(&runner->online_cpus, get_online_cpus());

	active_cpus = runner->online_cpus;
	run_on_cpus(runner, &active_cpus, init_cpu_context, boot);
	group_cpus(runner, is_same_group);
}

static void reset_test_context(struct test *t, const struct test_case *test_case, u64 round, u64 stimulus,
			       unsigned attempt)
{
	t->attempt = attempt;
	t->test_case = test_case;
	t->round = round;
	t->random_state = stimulus;
	t->barrier_count = 0;
	t->peer_data = NULL;
	test_free_from(t, t->heap.base);
	t->running = true;
}

/*
 * Runs `test_case` on all online CPUs at once, or on one thread of each core at a time if it needs an idle
 * sibling. Returns the CPUs that hung.
 */
static struct cpuset run_attempt(struct runner *runner, const struct test_case *test_case, u64 round,
				 u64 stimulus, unsigned attempt)
{
	struct cpuset pending = runner->online_cpus, hung = { 0 };

	for (unsigned thread = 0; !cpuset_is_empty(&pending); thread++) {
		active_cpus = (struct cpuset){ 0 };
		for_each_cpu(cpu, &pending) {
			if (test_case->needs_idle_sibling && cpu->thread > thread)
				continue;
			cpuset_add(&active_cpus, cpu->index);
			reset_test_context(get_cpu_test(cpu), test_case, round, stimulus, attempt);
		}
		cpuset_subtract(&pending, &active_cpus);

		struct cpuset newly_hung = run_on_cpus(runner, &active_cpus, execute_test, NULL);

		cpuset_merge(&hung, &newly_hung);
	}
	return hung;
}

/* Returns true if a nested NMI aborted the test on some CPU, and the test failed on none. */
static bool is_retry_needed(const struct runner *runner)
{
	bool has_nested_nmi = false;

	for_each_cpu(cpu, &runner->online_cpus) {
		const struct test_result *result = get_cpu_test(cpu)->result;

		if (result->outcome == OUTCOME_FAIL)
			return false;
		has_nested_nmi |= result->nmi_stats.nested;
	}
	return has_nested_nmi;
}

struct cpuset runner_run_test(struct runner *runner, const struct test_case *test_case, u64 round,
			      u64 stimulus)
{
	for (unsigned attempt = 1;; attempt++) {
		struct cpuset hung = run_attempt(runner, test_case, round, stimulus, attempt);

		if (attempt == MAX_TEST_ATTEMPTS || !cpuset_is_empty(&hung) || !is_retry_needed(runner))
			return hung;
	}
}

static void restore_pmu(void *pmu)
{
	pmu_restore(pmu);
}

static void restore_pmu_catching_traps(void *unused)
{
	struct trap_frame trap;

	(void)unused;
	trap_catch(restore_pmu, this_pmu(), &trap);
}

void runner_restore_pmus(struct runner *runner)
{
	active_cpus = runner->online_cpus;
	run_on_cpus(runner, &active_cpus, restore_pmu_catching_traps, NULL);
}
