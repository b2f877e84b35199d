/* The boot CPU starts a cross-CPU call by IPI and halts. The last CPU to finish wakes it with an IPI. */
#include "cpu/smp.h"

#include "cpu/apic.h"
#include "cpu/internal.h"
#include "cpu/time.h"

#define HOOK_INTERVAL_US US_PER_SECOND
#define INIT_DELAY_US	 (10 * US_PER_MS)

static struct {
	void (*function)(void *);
	void *argument;
	unsigned pending_count;
	bool crashed;
	volatile bool is_watchdog_touched; /* smp_touch_watchdog() was called since the last check */
} smp_call;

static void (*waiting_hook)(void);

static void send_wake_ipi(const struct cpu *cpu)
{
	apic_send_ipi(cpu->apic_id, ICR_FIXED | ICR_ASSERT | VECTOR_WAKE);
}

static void signal_completion(struct cpu_area *area)
{
	if (__atomic_exchange_n(&area->busy, false, __ATOMIC_ACQ_REL) &&
	    !__atomic_sub_fetch(&smp_call.pending_count, 1, __ATOMIC_ACQ_REL))
		send_wake_ipi(get_cpu(0));
}

static void wait_for_call(void *argument)
{
	const struct cpu_area *area = argument;

	while (!area->woken)
		halt_for_interrupt();
}

_Noreturn void smp_cpu_main(void)
{
	struct cpu_area *area = get_current_cpu_area();
	struct trap_frame trap;

	cpu_enter_kernel_mode();
	mtrr_synchronize();
	signal_completion(area);
	for (;;) {
		/* An idle CPU has no state that a machine check could corrupt, so it restarts the wait. */
		if (trap_catch_exceptions(wait_for_call, area, &trap))
			continue;
		area->woken = false;
		if (trap_catch_exceptions(smp_call.function, smp_call.argument, &trap))
			smp_call.crashed = area->crashed = true;
		signal_completion(area);
	}
}

void smp_mark_busy(const struct cpuset *cpus)
{
	smp_call.pending_count = cpuset_count_cpus(cpus);
	get_current_cpu_area()->woken = !smp_call.pending_count;
	for_each_cpu(cpu, cpus)
		__atomic_store_n(&get_cpu_area(cpu)->busy, true, __ATOMIC_RELEASE);
}

/* The wake-up IPI must also have been received. Otherwise it could arrive during a firmware call. */
static bool is_call_complete(void)
{
	return get_current_cpu_area()->woken && !__atomic_load_n(&smp_call.pending_count, __ATOMIC_ACQUIRE);
}

/* The flag is written only if it is clear, so that its cache line stays in the shared state. */
void smp_touch_watchdog(void)
{
	if (!smp_call.is_watchdog_touched)
		smp_call.is_watchdog_touched = true;
}

bool smp_wait_for_completion(u64 timeout_us)
{
	service_pending_interrupts();
	if (is_call_complete())
		return true;

	u64 now = get_time_us();
	u64 deadline = now + timeout_us;
	u64 next_hook = now + HOOK_INTERVAL_US;

	for (; now < deadline; now = get_time_us()) {
		if (now >= next_hook) {
			if (waiting_hook)
				waiting_hook();
			next_hook = now + HOOK_INTERVAL_US;
		} else {
			cpu_halt_us(min_u64(deadline, next_hook) - now);
		}
		if (is_call_complete())
			return true;
		if (smp_call.is_watchdog_touched) {
			smp_call.is_watchdog_touched = false;
			deadline = get_time_us() + timeout_us;
		}
	}
	return false;
}

struct cpuset smp_take_offline(const struct cpuset *cpus)
{
	struct cpuset failed_cpus = { 0 };

	for_each_cpu(cpu, cpus) {
		struct cpu_area *area = get_cpu_area(cpu);

		if (__atomic_exchange_n(&area->busy, false, __ATOMIC_ACQ_REL) || area->crashed) {
			apic_send_ipi(cpu->apic_id, ICR_INIT | ICR_ASSERT);
			cpu_set_online(cpu, false);
			cpuset_add(&failed_cpus, cpu->index);
		}
	}
	cpu_sleep_us(INIT_DELAY_US);
	return failed_cpus;
}

struct cpuset smp_run(const struct cpuset *cpus, void (*function)(void *), void *argument, u64 timeout_us)
{
	struct cpuset remote_cpus = *cpus;

	cpuset_intersect(&remote_cpus, get_online_cpus());
	cpuset_remove(&remote_cpus, 0);

	smp_call.function = function;
	smp_call.argument = argument;
	smp_call.crashed = false;
	smp_mark_busy(&remote_cpus);
	for_each_cpu(cpu, &remote_cpus)
		send_wake_ipi(cpu);

	if (cpuset_has(cpus, 0))
		function(argument);
	if (smp_wait_for_completion(timeout_us) && !smp_call.crashed)
		return (struct cpuset){ 0 };
	return smp_take_offline(&remote_cpus);
}

void smp_set_waiting_hook(void (*hook)(void))
{
	waiting_hook = hook;
}
