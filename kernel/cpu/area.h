/* Defines the layout of the per-CPU area. This header is private to cpu/. */
#pragma once

#include "cpu/memory.h"
#include "cpu/percpu.h"
#include "cpu/trap.h"

/* The GDT in trampoline.asm uses the same KERNEL_CS and KERNEL_DS. */
#define KERNEL_CS    0x08
#define KERNEL_DS    0x10
#define USER_CS	     (0x18 | 3)
#define USER_DS	     (0x20 | 3)
#define TSS_SELECTOR 0x28
#define GDT_ENTRIES  7

enum interrupt_stack { IST_NONE, IST_NMI, IST_DOUBLE_FAULT, IST_MACHINE_CHECK };

struct __attribute__((packed)) tss {
	u32 reserved0;
	u64 rsp[3];
	u64 ist[8]; /* ist[0] is reserved */
	u64 reserved1;
	u16 reserved2;
	u16 io_bitmap;
};

_Static_assert(sizeof(struct tss) == 104, "the 64-bit TSS");

/* user_enter() in entry.asm depends on this layout. */
struct user_entry {
	struct iret_frame frame;
	void *tss_rsp0;
};

/* Records one valid MCA bank. `status` is 0 for a machine check in which no bank was valid. */
struct machine_check_record {
	u64 rip, mcg_status;
	unsigned bank;
	u64 status, address, misc;
};

/* In this ring buffer the CPU's #MC handler advances `tail`, and the boot CPU advances `head`. */
struct machine_check_queue {
	unsigned head, tail, dropped_count;
	struct machine_check_record records[64];
};

typedef u8 guard_page[PAGE_SIZE];

struct cpu_area {
	struct cpu cpu;
	u64 gdt[GDT_ENTRIES];
	struct tss tss;
	struct trap_context *trap_context;
	struct user_entry user_entry;
	u64 user_deadline_us;
	volatile bool woken; /* set when VECTOR_WAKE is received */
	struct machine_check_queue machine_checks;

	/* The boot CPU also accesses these flags, so they have their own cache line. */
	_Alignas(CACHE_LINE) bool busy;
	bool crashed;

	_Alignas(PAGE_SIZE) guard_page below_stack;
	u8 stack[56 * KIB];
	guard_page below_nmi_stack;
	u8 nmi_stack[NMI_STACK_SIZE];
	guard_page below_fault_stacks;
	u8 double_fault_stack[8 * KIB];
	u8 machine_check_stack[8 * KIB];
	guard_page below_user_stack;
	u8 user_stack[16 * KIB];
	guard_page above_user_stack;
};

_Static_assert(sizeof(struct cpu_area) == CPU_AREA_SIZE, "this_cpu() masks the stack pointer");

#define STACK_TOP(stack) ((u64)(stack) + sizeof(stack))

static inline struct cpu_area *get_cpu_area(const struct cpu *cpu)
{
	return (struct cpu_area *)cpu;
}

static inline struct cpu_area *get_current_cpu_area(void)
{
	return get_cpu_area(this_cpu());
}
