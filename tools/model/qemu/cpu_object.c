/* Locates the fields of QEMU's CPU object, whose layout varies between releases, and hooks its class. */
#include <dlfcn.h>
#include <string.h>

#include "model/qemu/qemu.h"

/*
 * These are fields of CPUState.tcg_cflags. The cluster number is part of a translation block's key and x86
 * does not use it, so the model stores the variant there.
 */
#define CF_SINGLE_STEPS (1 | 0x200) /* instruction count of 1, and no block chaining */
#define CF_CLUSTER	BITS(31, 24)

/* These limits bound the searches in QEMU's structures, in words. */
enum { CPU_STATE_WORDS = 256, CPU_OBJECT_WORDS = 16384, CPU_CLASS_WORDS = 64, TCG_OPS_WORDS = 32 };

/* Mirrors the members of TCGCPUOps up to debug_excp_handler, the first one whose function is exported. */
struct partial_tcg_ops {
	void (*restore_state)(void *object, const void *tb, const u64 *data);
	void (*unpack_flags)(void *object); /* cpu_exec_enter */
	void (*pack_flags)(void *object);   /* cpu_exec_exit */
	void (*debug_handler)(void *object);
};

static struct partial_tcg_ops original;
static void (*unwound_hook)(void *object);

/* Returns the offset of `reg` in the CPU object, by writing a marker to it and searching for the marker. */
static size_t find_register_offset(const struct qemu_cpu *cpu, enum gdb_register reg)
{
	u64 marker = 0x504d5521, saved = 0;
	const u64 *words = cpu->object;
	size_t i = 0;

	qemu_read_register(cpu, reg, &saved, sizeof(saved));
	qemu.x86_cpu_gdb_write_register(cpu->object, &marker, reg);
	while (i < CPU_OBJECT_WORDS && words[i] != marker)
		i++;
	qemu.x86_cpu_gdb_write_register(cpu->object, &saved, reg);
	if (i == CPU_OBJECT_WORDS)
		die("cannot find the registers in this QEMU's CPU object");
	return i * sizeof(*words);
}

/*
 * Returns the offset of tcg_cflags, by modifying each word of a copy of the CPU object until curr_cflags()
 * changes.
 */
static size_t find_cflags_offset(const struct qemu_cpu *cpu)
{
	u32 copy[CPU_STATE_WORDS] __attribute__((aligned(16)));
	const u32 flip = FIELD_PREP(CF_CLUSTER, 1);

	memcpy(copy, cpu->object, sizeof(copy));
	const u32 before = qemu.curr_cflags(copy);

	for (size_t i = 0; i < ARRAY_SIZE(copy); i++) {
		copy[i] ^= flip;
		if (qemu.curr_cflags(copy) == (before ^ flip))
			return i * sizeof(*copy);
		copy[i] ^= flip;
	}
	die("cannot find tcg_cflags in this QEMU's CPU object");
}

struct qemu_cpu *qemu_attach_cpu(unsigned index)
{
	static size_t regs_offset, state_offset, cflags_offset;
	struct qemu_cpu *cpu = g_new0(struct qemu_cpu, 1);

	cpu->object = qemu.qemu_get_cpu(index);
	cpu->scratch = g_byte_array_new();
	if (!state_offset) {
		regs_offset = find_register_offset(cpu, GDB_RAX);
		state_offset = find_register_offset(cpu, GDB_RIP);
		cflags_offset = find_cflags_offset(cpu);
	}
	cpu->regs = (void *)((char *)cpu->object + regs_offset);
	cpu->state = (void *)((char *)cpu->object + state_offset);
	cpu->cflags = (void *)((char *)cpu->object + cflags_offset);
	return cpu;
}

static void restore_state_and_notify(void *object, const void *tb, const u64 *data)
{
	original.restore_state(object, tb, data);
	unwound_hook(object);
}

static void **find_pointer(void **table, const void *pointer)
{
	for (size_t i = 0; i < TCG_OPS_WORDS; i++)
		if (table[i] == pointer)
			return &table[i];
	return NULL;
}

/*
 * Returns the address of the CPU class's pointer to TCGCPUOps, which is a table in a loaded image that
 * contains known functions. A pointer to a preceding table can also match, so the highest matching pointer is
 * selected.
 */
static void **find_tcg_ops(void *object)
{
	void **members = *(void ***)object, **found = NULL;
	Dl_info image;

	for (void **member = members; member < members + CPU_CLASS_WORDS; member++)
		if ((uintptr_t)*member % sizeof(void *) == 0 && dladdr(*member, &image) &&
		    find_pointer(*member, qemu.x86_cpu_do_interrupt) &&
		    find_pointer(*member, qemu.x86_cpu_exec_interrupt) &&
		    find_pointer(*member, qemu.breakpoint_handler) && (!found || *member > *found))
			found = member;
	if (!found)
		die("cannot find TCGCPUOps in this QEMU's CPU class");
	return found;
}

void qemu_hook_cpus(const struct cpu_hooks *hooks)
{
	static void *ops[TCG_OPS_WORDS];
	void **installed = find_tcg_ops(qemu.qemu_get_cpu(0));

	memcpy(ops, *installed, sizeof(ops));
	void **restore = find_pointer(ops, qemu.breakpoint_handler) -
			 offsetof(struct partial_tcg_ops, debug_handler) / sizeof(*ops);

	memcpy(&original, restore, sizeof(original));
	unwound_hook = hooks->unwound;
	*restore = restore_state_and_notify;
	*find_pointer(ops, qemu.x86_cpu_do_interrupt) = hooks->exception;
	*find_pointer(ops, qemu.x86_cpu_exec_interrupt) = hooks->interrupt;
	__atomic_store_n(installed, ops, __ATOMIC_RELEASE);
}

void qemu_select_variant(struct qemu_cpu *cpu, unsigned from, unsigned to, bool single_step)
{
	const u32 cflags = (*cpu->cflags & ~CF_SINGLE_STEPS) ^ FIELD_PREP(CF_CLUSTER, from ^ to);

	*cpu->cflags = cflags | (single_step ? CF_SINGLE_STEPS : 0);
}

void qemu_change_flags(struct qemu_cpu *cpu, u64 clear, u64 set)
{
	original.pack_flags(cpu->object);
	cpu->state->eflags = (cpu->state->eflags & ~clear) | set;
	original.unpack_flags(cpu->object);
}
