/* Enters idle states, with the APIC timer as the wake-up source. */
#include "cpu/internal.h"
#include "cpu/msr.h"
#include "cpu/time.h"

#define FEATURES_MONITOR BIT(3) /* ECX */

#define CPUID_MWAIT	      5
#define MWAIT_EXTENSIONS      BIT(0) /* ECX */
#define MWAIT_INTERRUPT_BREAK BIT(1)
#define MWAIT_ANY_INTERRUPT   BIT(0) /* the instruction's ECX */

#define CPUID_POWER 6
#define POWER_ARAT  BIT(2) /* EAX: the APIC's timer runs in every C-state */

#define VENDOR_AMD_EBX	 0x68747541 /* "Auth" */
#define VENDOR_HYGON_EBX 0x6f677948 /* "Hygo" */

#define MSR_AMD_CSTATE_BASE 0xc0010073
#define CSTATE_PORT	    BITS(15, 0)
#define CSTATE_CC6_OFFSET   1 /* the port that Zen firmware lists for C2 in _CST */

/* This limit is well below the shortest clock wraparound period, 4.7 s for a 24-bit PM timer. */
#define MAX_IDLE_US US_PER_SECOND

static bool has_always_running_timer;
static u16 cstate_port;
static u32 mwait_hint; /* 0 (C1) if no deeper state is available */

static u16 find_cstate_port(void)
{
	u32 vendor = cpuid(0, 0).ebx;
	u64 base;

	if ((vendor != VENDOR_AMD_EBX && vendor != VENDOR_HYGON_EBX) ||
	    !rdmsr_safe(MSR_AMD_CSTATE_BASE, &base))
		return 0;
	return base & CSTATE_PORT ? (base & CSTATE_PORT) + CSTATE_CC6_OFFSET : 0;
}

/* In CPUID leaf 5, EDX has a 4-bit field for each of C0 to C7 with its number of substates. */
static u32 find_mwait_hint(void)
{
	struct cpuid mwait = cpuid(CPUID_MWAIT, 0);

	if (!(cpuid(CPUID_FEATURES, 0).ecx & FEATURES_MONITOR) || !(mwait.ecx & MWAIT_EXTENSIONS) ||
	    !(mwait.ecx & MWAIT_INTERRUPT_BREAK))
		return 0;

	/* State 4 is the deepest one used: it powers the core off, but the package's HPET still counts. */
	for (unsigned state = 4; state > 1; state--) {
		if (mwait.edx >> 4 * state & BITS(3, 0))
			return (state - 1) << 4;
	}
	return 0;
}

void sleep_init(void)
{
	has_always_running_timer = timer_is_running() && cpuid(CPUID_POWER, 0).eax & POWER_ARAT;
	if (has_always_running_timer) {
		cstate_port = find_cstate_port();
		mwait_hint = find_mwait_hint();
	}
}

/*
 * Without ARAT the APIC timer may stop, as in the C1E state that older CPUs enter on HLT. No interrupt would
 * end the halt, so this polls instead.
 */
void cpu_halt_us(u64 us)
{
	if (!has_always_running_timer) {
		cpu_relax();
		service_pending_interrupts();
		return;
	}
	timer_arm(min_u64(us, MAX_IDLE_US));
	halt_for_interrupt();
	timer_disarm();
}

/* A pending interrupt ends both the C-state port read and this MWAIT, even with interrupts disabled. */
static void enter_deep_idle(u64 us)
{
	service_pending_interrupts();
	timer_arm(min_u64(us, MAX_IDLE_US));
	if (cstate_port) {
		inb(cstate_port);
	} else {
		__asm__ volatile("monitor"
				 :
				 : "a"(get_current_cpu_area()->double_fault_stack), "c"(0), "d"(0));
		__asm__ volatile("mwait" : : "a"(mwait_hint), "c"(MWAIT_ANY_INTERRUPT) : "memory");
	}
	timer_disarm();
}

static void sleep_with_idle_function(void (*enter_idle)(u64 us), u64 us)
{
	u64 now = get_time_us();

	for (u64 end = now + us; now < end; now = get_time_us())
		enter_idle(end - now);
}

void cpu_sleep_us(u64 us)
{
	sleep_with_idle_function(cpu_halt_us, us);
}

const char *cpu_get_deep_sleep_method(void)
{
	if (cstate_port)
		return "port";
	return mwait_hint ? "mwait" : NULL;
}

void cpu_deep_sleep_us(u64 us)
{
	sleep_with_idle_function(cpu_get_deep_sleep_method() ? enter_deep_idle : cpu_halt_us, us);
}
