#include "cpu/apic.h"

#include "cpu/internal.h"
#include "cpu/paging.h"

#define PRIORITY_CLASS	16 /* vectors */
#define REGISTER_STRIDE 16

/*
 * This task priority blocks all but the kernel's vectors. The firmware's interrupts stay pending until the
 * next firmware call.
 */
#define KERNEL_PRIORITY (VECTOR_WAKE - PRIORITY_CLASS)
#define KERNEL_ISR	(APIC_ISR + VECTOR_WAKE / 32 * REGISTER_STRIDE)
#define KERNEL_VECTORS	BITS(31, VECTOR_WAKE % 32)

#define SEND_POLLS 100000

volatile u8 *xapic_registers;

u32 apic_read_boot_id(void)
{
	u64 base = rdmsr(MSR_APIC_BASE);

	if (base & APIC_BASE_X2APIC)
		return rdmsr(X2APIC_MSR(APIC_ID));
	return FIELD_GET(XAPIC_ID, *(volatile u32 *)((base & APIC_BASE_ADDRESS) + APIC_ID));
}

void apic_init(void)
{
	u64 base = rdmsr(MSR_APIC_BASE);

	if (base & APIC_BASE_X2APIC)
		return;
	xapic_registers = (volatile u8 *)(base & APIC_BASE_ADDRESS);
	paging_map_device(base & APIC_BASE_ADDRESS, PAGE_SIZE);
}

void apic_setup(void)
{
	apic_write(APIC_TASKPRI, KERNEL_PRIORITY);
	apic_write(APIC_SPIV, SPIV_ENABLE | VECTOR_SPURIOUS);
	apic_write(APIC_LVT0, LVT_MASKED);
	apic_write(APIC_LVT1, LVT_MASKED | LVT_NMI);
	apic_write(APIC_LVTT, VECTOR_TIMER);
	apic_write(APIC_TDCR, TDCR_DIVIDE_BY_16);
	timer_disarm();
}

void apic_save(struct apic_state *state)
{
	*state = (struct apic_state){
		.task_priority = apic_read(APIC_TASKPRI),
		.spurious = apic_read(APIC_SPIV),
		.lint0 = apic_read(APIC_LVT0) & ~LVT_READ_ONLY,
		.timer = apic_read(APIC_LVTT) & ~LVT_READ_ONLY,
		.timer_divide = apic_read(APIC_TDCR),
		.timer_count = apic_read(APIC_TMICT),
	};
}

void apic_restore(const struct apic_state *state)
{
	apic_write(APIC_LVT0, state->lint0);
	apic_write(APIC_LVTT, state->timer);
	apic_write(APIC_TDCR, state->timer_divide);
	apic_write(APIC_TMICT, state->timer_count);
	apic_write(APIC_SPIV, state->spurious);
	apic_write(APIC_TASKPRI, state->task_priority);
}

/* The kernel's vectors share a priority class, so at most one of them is in service. */
void apic_end_interrupts(void)
{
	if (apic_read(KERNEL_ISR) & KERNEL_VECTORS)
		apic_write(APIC_EOI, 0);
}

static void wait_for_icr_idle(void)
{
	for (unsigned poll_count = 0; poll_count < SEND_POLLS && apic_read(APIC_ICR) & ICR_BUSY; poll_count++)
		cpu_relax();
}

void apic_send_ipi(u32 apic_id, u32 command)
{
	if (apic_is_x2apic()) {
		/* A WRMSR to the x2APIC's ICR is not serializing, so earlier stores need explicit fences. */
		mfence();
		lfence();
		wrmsr(X2APIC_MSR(APIC_ICR), (u64)apic_id << 32 | command);
		return;
	}

	/* An NMI may have interrupted another call between its ICR2 and ICR writes, so ICR2 is preserved. */
	u32 saved_icr2 = apic_read(APIC_ICR2);

	wait_for_icr_idle();
	barrier();
	apic_write(APIC_ICR2, FIELD_PREP(ICR2_DESTINATION, apic_id));
	apic_write(APIC_ICR, command);
	wait_for_icr_idle();
	apic_write(APIC_ICR2, saved_icr2);
}
