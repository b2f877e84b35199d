#include "cpu/user.h"

#include "cpu/internal.h"
#include "cpu/time.h"

void user_init(struct cpu_area *area)
{
	area->user_entry = (struct user_entry){
		.frame = { (u64)user_thunk, USER_CS, RFLAGS_FIXED, STACK_TOP(area->user_stack), USER_DS },
		.tss_rsp0 = (u8 *)&area->tss + offsetof(struct tss, rsp),
	};
}

u64 user_call(u64 a, u64 b, u64 c, u64 d, const void *function)
{
	return user_enter(a, b, c, d, function, &get_current_cpu_area()->user_entry);
}

u64 user_call_with_timeout(u64 a, u64 b, u64 c, u64 d, const void *function, u64 timeout_us)
{
	struct cpu_area *area = get_current_cpu_area();
	struct user_entry interruptible = area->user_entry;

	interruptible.frame.rflags |= RFLAGS_IF;
	area->user_deadline_us = get_time_us() + timeout_us;
	service_pending_interrupts();
	timer_arm(timeout_us);

	u64 result = user_enter(a, b, c, d, function, &interruptible);

	timer_disarm();
	return result;
}

/* The APIC timer's range may be shorter than the timeout, so it is rearmed if the deadline has not passed. */
bool user_check_timeout(void)
{
	u64 deadline = get_current_cpu_area()->user_deadline_us;
	u64 now = get_time_us();

	if (now < deadline)
		timer_arm(deadline - now);
	return now >= deadline;
}
