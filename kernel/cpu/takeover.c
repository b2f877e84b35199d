#include "cpu/takeover.h"

#include "cpu/apic.h"
#include "cpu/internal.h"
#include "cpu/page_table.h"

#define FEATURES_XSAVE BIT(26) /* ECX */
#define FEATURES_APIC  BIT(9)  /* EDX */

#define CPUID_XSAVE 0xd
#define XCR0_AVX    BITS(2, 0) /* with x87 and SSE */
#define XCR0_AVX512 BITS(7, 5)

#define MXCSR_DEFAULT 0x1f80

#define PIC1_MASK 0x21
#define PIC2_MASK 0xa1

/* cpu/ itself needs this memory for page tables, the per-CPU areas and their alignment. */
#define INTERNAL_MEMORY_PER_CPU (CPU_AREA_SIZE + 4 * PAGE_SIZE)
#define INTERNAL_MEMORY_SHARED	(2 * MIB)

static struct {
	u64 cr0, cr3, cr4, efer;
	u64 rsp;
	struct apic_state apic;
	u8 pic_masks[2];
	bool is_aborted; /* a call did not return, so the firmware's state is undefined */
} firmware;

static u64 kernel_cr4;
static u64 kernel_xcr0;

struct start_arguments {
	const struct machine *machine;
	void (*main)(void *);
	void *argument;
};

size_t get_heap_size(unsigned processor_count, size_t extra)
{
	return align_up(processor_count * (MEMORY_PER_CPU + INTERNAL_MEMORY_PER_CPU) + MEMORY_SHARED +
				INTERNAL_MEMORY_SHARED + extra,
			LARGE_PAGE_SIZE);
}

const char *cpu_check_supported(void)
{
	if (!(cpuid(CPUID_FEATURES, 0).edx & FEATURES_APIC))
		return "the local APIC is absent or disabled";
	if (is_mapping_encrypted(cpuid(CPUID_AMD_ENCRYPTION, 0), read_cr3(), paging_get_root_level(),
				 (u64)&firmware))
		return "the firmware runs with SME or SEV page encryption; disable it, or use transparent SME";
	return NULL;
}

static void reset_floating_point(void)
{
	const u32 mxcsr = MXCSR_DEFAULT;

	__asm__ volatile("fninit; ldmxcsr %0" : : "m"(mxcsr));
}

/* The kernel uses no vector registers. They are enabled for user-supplied workloads. */
static void select_cpu_features(void)
{
	kernel_cr4 = (read_cr4() & CR4_LA57) | CR4_PAE | CR4_MCE | CR4_PCE | CR4_OSFXSR | CR4_OSXMMEXCPT;
	if (cpuid(CPUID_FEATURES, 0).ecx & FEATURES_XSAVE) {
		kernel_cr4 |= CR4_OSXSAVE;
		kernel_xcr0 = cpuid(CPUID_XSAVE, 0).eax & (XCR0_AVX | XCR0_AVX512);
	}
}

void cpu_enter_kernel_mode(void)
{
	/*
	 * The IDT is switched before CR3, because the kernel's page tables do not map the firmware's
	 * handlers.
	 */
	descriptors_load(get_current_cpu_area());
	wrmsr(MSR_EFER, (rdmsr(MSR_EFER) & ~EFER_SCE) | (paging_has_nx() ? EFER_NXE : 0));
	write_cr3((u64)page_root);
	write_cr4(kernel_cr4);
	write_cr0(CR0_PE | CR0_MP | CR0_ET | CR0_NE | CR0_WP | CR0_PG);
	if (kernel_xcr0 && !xsetbv_safe(0, kernel_xcr0))
		xsetbv_safe(0, kernel_xcr0 & XCR0_AVX);
	reset_floating_point();
	apic_setup();
}

static void leave_firmware(void)
{
	__asm__ volatile("cli" : : : "memory");
	firmware.cr0 = read_cr0();
	firmware.cr3 = read_cr3();
	firmware.cr4 = read_cr4();
	firmware.efer = rdmsr(MSR_EFER);
	apic_save(&firmware.apic);

	/* The 8259 PICs are masked because their interrupts bypass the APIC's task priority. */
	firmware.pic_masks[0] = inb(PIC1_MASK);
	firmware.pic_masks[1] = inb(PIC2_MASK);
	outb(PIC1_MASK, UINT8_MAX);
	outb(PIC2_MASK, UINT8_MAX);

	descriptors_leave_firmware();
	cpu_enter_kernel_mode();
}

static void return_to_firmware(void)
{
	/* The firmware has no handlers for the kernel's vectors. */
	timer_disarm();
	service_pending_interrupts();
	reset_floating_point();

	write_cr3(firmware.cr3);
	write_cr0(firmware.cr0);
	write_cr4(firmware.cr4 | CR4_MCE);
	wrmsr(MSR_EFER, firmware.efer);
	descriptors_enter_firmware();

	apic_restore(&firmware.apic);
	outb(PIC1_MASK, firmware.pic_masks[0]);
	outb(PIC2_MASK, firmware.pic_masks[1]);
}

void cpu_call_firmware(void (*function)(void *), void *argument)
{
	u32 lint1 = apic_read(APIC_LVT1) & ~LVT_READ_ONLY;
	u64 kernel_rsp;

	if (firmware.is_aborted)
		return;

	/* The handler that discards NMIs cannot end a storm, and the firmware may leave long mode. */
	apic_write(APIC_LVT1, lint1 | LVT_MASKED);
	return_to_firmware();
	call_on_stack(function, argument, firmware.rsp, &kernel_rsp);
	leave_firmware();
	apic_write(APIC_LVT1, lint1);
}

static void reenter_kernel(void *argument)
{
	/*
	 * The arguments are copied first, because the kernel's page tables do not map the firmware's stack.
	 */
	const struct start_arguments start = *(const struct start_arguments *)argument;

	leave_firmware();
	start.main(start.argument);
}

_Noreturn void cpu_abort_firmware_call(void (*function)(void *), void *argument)
{
	struct start_arguments start = { .main = function, .argument = argument };

	firmware.is_aborted = true;
	call_on_stack(reenter_kernel, &start, STACK_TOP(get_cpu_area(get_cpu(0))->double_fault_stack),
		      &firmware.rsp);
	halt_forever();
}

static void start_kernel(void *argument)
{
	const struct start_arguments start = *(const struct start_arguments *)argument;
	const struct timers timers = start.machine->timers;

	leave_firmware();

	/* As in Linux, LINT1 delivers the platform's NMIs only to the boot CPU, regardless of the MADT. */
	apic_write(APIC_LVT1, LVT_NMI);
	time_init(&timers);
	sleep_init();
	start.main(start.argument);
}

_Noreturn void cpu_take_over(const struct machine *machine, void (*main)(void *), void *argument)
{
	struct start_arguments start = { machine, main, argument };

	select_cpu_features();
	paging_init(machine);
	idt_init();
	cpus_init(machine);
	apic_init();

	__asm__ volatile("cli");
	call_on_stack(start_kernel, &start, STACK_TOP(get_cpu_area(get_cpu(0))->stack), &firmware.rsp);
	halt_forever();
}
