/*
 * Builds the shared IDT and the per-CPU GDT and TSS, and switches between them and the firmware's tables.
 *
 * An NMI cannot be masked, and no instruction loads GDTR, IDTR, CS, SS and TR together. So at every
 * instruction of a switch, the current GDT must define the NMI gate's selector, and the CS and SS that IRET
 * reloads.
 */
#include "cpu/internal.h"
#include "cpu/takeover.h"
#include "lib/string.h"

#define DESCRIPTOR_LIMIT_LOW BITS(15, 0)
#define DESCRIPTOR_BASE_LOW  BITS(39, 16)
#define DESCRIPTOR_TYPE	     BITS(44, 40)
#define DESCRIPTOR_TSS_BUSY  BIT(41)
#define DESCRIPTOR_RING	     BITS(46, 45)
#define DESCRIPTOR_PRESENT   BIT(47)
#define DESCRIPTOR_LONG	     BIT(53)
#define DESCRIPTOR_BASE_HIGH BITS(63, 56)
#define DESCRIPTOR_FLAT_DATA (DESCRIPTOR_LIMIT_LOW | BITS(51, 48) | BITS(55, 54))

#define GATE_OFFSET_LOW	 BITS(15, 0)
#define GATE_SELECTOR	 BITS(31, 16)
#define GATE_IST	 BITS(34, 32)
#define GATE_OFFSET_HIGH BITS(63, 48)

enum descriptor_type { TYPE_TSS = 0x09, TYPE_INTERRUPT_GATE = 0x0e, TYPE_DATA = 0x13, TYPE_CODE = 0x1b };

#define VECTOR_COUNT 256
#define GDT_MAX_SIZE (64 * KIB)

struct gate {
	_Alignas(16) u64 low;
	u64 high;
};

static struct gate idt[VECTOR_COUNT];

/* This IDT uses no IST entry, so it is valid before TR is loaded. */
static struct gate transition_idt[VECTOR_EXCEPTIONS];

/* This GDT defines only KERNEL_CS and the firmware's CS. Only the boot CPU uses it. */
static u64 *transition_gdt;

/*
 * This copy of the firmware's IDT replaces the NMI and #MC gates, because edk2's default handler never
 * returns.
 */
static struct gate firmware_idt[VECTOR_COUNT];

static struct {
	struct table_register gdtr, original_idtr;
	u16 cs, ss, tr;
} firmware;

static u64 make_descriptor(enum descriptor_type type, unsigned ring)
{
	return DESCRIPTOR_PRESENT | FIELD_PREP(DESCRIPTOR_TYPE, type) | FIELD_PREP(DESCRIPTOR_RING, ring);
}

static struct gate make_gate(u16 selector, u64 entry, enum interrupt_stack stack, unsigned ring)
{
	return (struct gate){
		.low = make_descriptor(TYPE_INTERRUPT_GATE, ring) | FIELD_PREP(GATE_SELECTOR, selector) |
		       FIELD_PREP(GATE_IST, stack) | FIELD_PREP(GATE_OFFSET_LOW, entry) |
		       FIELD_PREP(GATE_OFFSET_HIGH, entry >> 16),
		.high = entry >> 32,
	};
}

static void load_gdt(struct table_register gdtr)
{
	__asm__ volatile("lgdt %0" : : "m"(gdtr) : "memory");
}

static void load_idt(const struct gate *gates, size_t size)
{
	struct table_register idtr = { size - 1, (u64)gates };

	__asm__ volatile("lidt %0" : : "m"(idtr) : "memory");
}

static struct table_register read_idtr(void)
{
	struct table_register idtr;

	__asm__ volatile("sidt %0" : "=m"(idtr));
	return idtr;
}

static void set_gate(unsigned vector, u64 entry, enum interrupt_stack stack, unsigned ring)
{
	idt[vector] = make_gate(KERNEL_CS, entry, stack, ring);
}

static u64 get_stub_address(unsigned vector)
{
	return (u64)trap_stubs + vector * TRAP_STUB_SIZE;
}

void trap_set_nmi_entry(void (*entry)(void))
{
	set_gate(VECTOR_NMI, (u64)entry, IST_NMI, 0);
}

void idt_init(void)
{
	for (unsigned vector = 0; vector < VECTOR_COUNT; vector++)
		set_gate(vector, get_stub_address(vector), IST_NONE, 0);
	set_gate(VECTOR_NMI, (u64)ignore_nmi, IST_NMI, 0);
	set_gate(VECTOR_BP, get_stub_address(VECTOR_BP), IST_NONE, 3);
	set_gate(VECTOR_DF, get_stub_address(VECTOR_DF), IST_DOUBLE_FAULT, 0);
	set_gate(VECTOR_MC, get_stub_address(VECTOR_MC), IST_MACHINE_CHECK, 0);
	set_gate(VECTOR_USER_RETURN, (u64)user_return, IST_NONE, 3);

	transition_idt[VECTOR_NMI] = make_gate(KERNEL_CS, (u64)ignore_nmi, IST_NONE, 0);
	transition_idt[VECTOR_MC] = make_gate(KERNEL_CS, get_stub_address(VECTOR_MC), IST_NONE, 0);
	transition_gdt = memory_alloc(GDT_MAX_SIZE, CACHE_LINE);
}

void descriptors_init(struct cpu_area *area)
{
	u64 tss = (u64)&area->tss;

	area->tss.ist[IST_NMI] = STACK_TOP(area->nmi_stack);
	area->tss.ist[IST_DOUBLE_FAULT] = STACK_TOP(area->double_fault_stack);
	area->tss.ist[IST_MACHINE_CHECK] = STACK_TOP(area->machine_check_stack);
	area->tss.io_bitmap = sizeof(area->tss);

	area->gdt[KERNEL_CS / 8] = make_descriptor(TYPE_CODE, 0) | DESCRIPTOR_LONG;
	area->gdt[KERNEL_DS / 8] = make_descriptor(TYPE_DATA, 0) | DESCRIPTOR_FLAT_DATA;
	area->gdt[USER_CS / 8] = make_descriptor(TYPE_CODE, 3) | DESCRIPTOR_LONG;
	area->gdt[USER_DS / 8] = make_descriptor(TYPE_DATA, 3) | DESCRIPTOR_FLAT_DATA;
	area->gdt[TSS_SELECTOR / 8] =
		make_descriptor(TYPE_TSS, 0) | FIELD_PREP(DESCRIPTOR_LIMIT_LOW, sizeof(area->tss) - 1) |
		FIELD_PREP(DESCRIPTOR_BASE_LOW, tss) | FIELD_PREP(DESCRIPTOR_BASE_HIGH, tss >> 24);
	area->gdt[TSS_SELECTOR / 8 + 1] = tss >> 32;
}

/*
 * LTR requires the descriptor's busy bit to be clear, and sets it. CR0.WP is cleared because the firmware may
 * map its GDT read-only.
 */
static void load_task_register(u64 gdt, u16 selector)
{
	u64 cr0 = read_cr0();

	write_cr0(cr0 & ~CR0_WP);
	((u64 *)gdt)[selector / 8] &= ~DESCRIPTOR_TSS_BUSY;
	__asm__ volatile("ltr %0" : : "r"(selector) : "memory");
	write_cr0(cr0);
}

/* Requires CS = KERNEL_CS, and SS null or KERNEL_DS. */
void descriptors_load(struct cpu_area *area)
{
	load_idt(transition_idt, sizeof(transition_idt));
	load_gdt((struct table_register){ sizeof(area->gdt) - 1, (u64)area->gdt });
	load_segments(KERNEL_CS, KERNEL_DS);
	load_task_register((u64)area->gdt, TSS_SELECTOR);
	load_idt(idt, sizeof(idt));
}

bool descriptors_are_loaded(void)
{
	return read_idtr().base == (u64)idt;
}

void cpu_install_firmware_nmi_handler(void)
{
	struct table_register idtr = read_idtr();

	__asm__ volatile("mov %%cs, %0" : "=m"(firmware.cs));
	if (idtr.base != (u64)firmware_idt) {
		firmware.original_idtr = idtr;
		memcpy(firmware_idt, (const void *)idtr.base, min_u64(idtr.limit + 1, sizeof(firmware_idt)));
	}
	firmware_idt[VECTOR_NMI] = make_gate(firmware.cs, (u64)ignore_nmi, IST_NONE, 0);
	load_idt(firmware_idt, sizeof(firmware_idt));
}

void cpu_remove_firmware_nmi_handler(void)
{
	load_idt((const struct gate *)firmware.original_idtr.base, firmware.original_idtr.limit + 1);
}

/* A null SS is valid under any GDT in 64-bit ring 0, for IRET too. */
static void load_transition_gdt(u16 current_cs)
{
	transition_gdt[KERNEL_CS / 8] = make_descriptor(TYPE_CODE, 0) | DESCRIPTOR_LONG;
	transition_gdt[firmware.cs / 8] = transition_gdt[KERNEL_CS / 8];
	load_segments(current_cs, 0);
	load_gdt((struct table_register){ GDT_MAX_SIZE - 1, (u64)transition_gdt });
}

void descriptors_leave_firmware(void)
{
	/* After the first call, a firmware without a TSS runs with the kernel's TR. */
	if (!firmware.gdtr.limit)
		__asm__ volatile("str %0" : "=m"(firmware.tr));
	__asm__ volatile("sgdt %0; mov %%ss, %1" : "=m"(firmware.gdtr), "=m"(firmware.ss));

	/* The firmware may have loaded another IDT. */
	cpu_install_firmware_nmi_handler();
	firmware_idt[VECTOR_MC] = make_gate(firmware.cs, get_stub_address(VECTOR_MC), IST_NONE, 0);
	load_transition_gdt(firmware.cs);
	load_segments(KERNEL_CS, 0);
}

void descriptors_enter_firmware(void)
{
	load_transition_gdt(KERNEL_CS);
	load_idt(firmware_idt, sizeof(firmware_idt));
	load_segments(firmware.cs, 0);
	load_gdt(firmware.gdtr);
	load_segments(firmware.cs, firmware.ss);

	/*
	 * LTR rejects a null selector. In that case TR keeps the kernel's TSS, which the firmware does not
	 * use.
	 */
	if (firmware.tr)
		load_task_register(firmware.gdtr.base, firmware.tr);
}
