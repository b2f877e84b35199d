/* These functions synchronize the CPUs of a test that needs more than one. */
#include "cpu/time.h"
#include "harness/runner.h"

/*
 * On hardware, the other CPU responds within SPIN_COUNT polls. After that the waiting CPU sleeps, so that an
 * emulator can schedule the other one.
 */
#define SPIN_COUNT   200
#define MIN_SLEEP_US 100

#define BARRIER_TIMEOUT_US (10 * US_PER_SECOND)
#define BARRIER_SPIN_US	   (250 * US_PER_MS)
#define CPUS_PER_TIMEOUT   16

struct test *get_sibling_test(const struct test *t)
{
	for_each_cpu(cpu, runner_get_active_cpus())
		if (cpu != t->cpu && cpu->socket == t->cpu->socket && cpu->core == t->cpu->core)
			return get_cpu_test(cpu);
	return NULL;
}

struct test *get_next_cpu_test(const struct test *t)
{
	struct cpu *next = get_cpu(cpuset_find_next(runner_get_active_cpus(), t->cpu->index + 1));

	if (!next)
		next = get_cpu(cpuset_find_next(runner_get_active_cpus(), 0));
	return next == t->cpu ? NULL : get_cpu_test(next);
}

struct test *get_previous_cpu_test(const struct test *t)
{
	for (unsigned distance = 1; distance < get_cpu_count(); distance++) {
		unsigned index = (t->cpu->index + get_cpu_count() - distance) % get_cpu_count();

		if (cpuset_has(runner_get_active_cpus(), index))
			return get_cpu_test(get_cpu(index));
	}
	return NULL;
}

static u64 scale_timeout(u64 timeout_us)
{
	return timeout_us + timeout_us * get_cpu_count() / CPUS_PER_TIMEOUT;
}

bool wait_until_value(const struct test *other, const volatile u64 *variable, u64 value, u64 timeout_us)
{
	for (int spin = 0; spin < SPIN_COUNT && *variable < value; spin++)
		cpu_relax();

	if (*variable < value) {
		u64 deadline = get_time_us() + scale_timeout(timeout_us);

		for (u64 sleep_us = MIN_SLEEP_US;
		     *variable < value && other->running && get_time_us() < deadline;
		     sleep_us = min_u64(2 * sleep_us, MIN_SLEEP_US * get_cpu_count()))
			cpu_sleep_us(sleep_us);
	}
	barrier();
	return *variable >= value;
}

static bool wait_at_barrier(struct test *t, const struct test *other, bool should_spin)
{
	barrier();
	t->barrier_count++;
	if (should_spin)
		for (u64 end = get_time_us() + BARRIER_SPIN_US;
		     other->barrier_count < t->barrier_count && other->running && get_time_us() < end;)
			spin_cycles(SPIN_COUNT);
	if (wait_until_value(other, &other->barrier_count, t->barrier_count, BARRIER_TIMEOUT_US))
		return true;
	mark_inconclusive(t, "CPU %u did not reach barrier %lu within %lu ms", other->cpu->index,
			  t->barrier_count, scale_timeout(BARRIER_TIMEOUT_US) / US_PER_MS);
	return false;
}

bool sync_with_cpu(struct test *t, const struct test *other)
{
	return wait_at_barrier(t, other, false);
}

bool sync_with_cpu_spinning(struct test *t, const struct test *other)
{
	return wait_at_barrier(t, other, true);
}
