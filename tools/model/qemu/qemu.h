/*
 * Declares the model's interface to QEMU 7.2 to 11.1. Most of it uses QEMU's internal symbols, which every
 * build with loadable modules exports. docs/model.md explains where the public plugin API is insufficient.
 */
#pragma once

#include <glib.h>

#include "model/cpu.h"
#include "model/qemu/interface.h"

/*
 * Mirrors the members of CPUX86State that follow its general registers, of which QEMU 11.1 has 32 and 10.0
 * has 16.
 */
struct x86_state {
	u64 eip;
	u64 eflags; /* It excludes the arithmetic flags and DF while the CPU runs. */
	u64 cc_dst, cc_src, cc_src2;
	u32 cc_op;
	s32 df;
	u32 hflags, hflags2;
};

#define HF_CPL	       BITS(1, 0)
#define HF_INHIBIT_IRQ BIT(3)
#define HF_CS32	       BIT(4)
#define HF_LMA	       BIT(14)
#define HF_CS64	       BIT(15)
#define HF_RF	       BIT(16)
#define HF2_NMI_MASK   BIT(2)

enum interrupt_request {
	REQUEST_HARD = 0x2,
	REQUEST_HALT = 0x20,
	REQUEST_NMI = 0x200,
	REQUEST_SIPI = 0x800,
};

enum gdb_register { GDB_RAX = 0, GDB_RIP = 16, GDB_CR3 = 29, GDB_CR4 = 30, GDB_XMM0 = 49 };

enum { RUN_STATE_PAUSED = 4, SHUTDOWN_CAUSE_GUEST_RESET = 7 };
enum { CALLBACK_NO_REGISTERS = 0, CALLBACK_WRITES_REGISTERS = 2, MEMORY_READS_AND_WRITES = 3 };

typedef void exec_callback(unsigned cpu, void *data);
typedef void memory_callback(unsigned cpu, u32 info, u64 address, void *data);

/* clang-format off */
#define QEMU_FUNCTIONS(X)                                                                          \
	X(void, qemu_plugin_register_vcpu_tb_trans_cb, u64 id, translation_callback *, void *)     \
	X(void, qemu_plugin_register_vcpu_tb_exec_cb, void *tb, exec_callback *, int, void *)      \
	X(void, qemu_plugin_register_vcpu_insn_exec_cb, void *insn, exec_callback *, int, void *)  \
	X(void, qemu_plugin_register_vcpu_mem_cb, void *insn, memory_callback *, int, int, void *) \
	X(size_t, qemu_plugin_tb_n_insns, const void *tb)                                          \
	X(void *, qemu_plugin_tb_get_insn, const void *tb, size_t index)                           \
	X(u64, qemu_plugin_tb_vaddr, const void *tb)                                               \
	X(size_t, qemu_plugin_insn_size, const void *insn)                                         \
	X(const void *, qemu_plugin_insn_data, const void *insn, void *copy, size_t size)          \
	X(unsigned, qemu_plugin_mem_size_shift, u32 info)                                          \
	X(bool, qemu_plugin_mem_is_store, u32 info)                                                \
	X(void *, qemu_get_cpu, int index)                                                         \
	X(int, x86_cpu_gdb_read_register, void *cpu, GByteArray *value, int reg)                   \
	X(int, x86_cpu_gdb_write_register, void *cpu, void *value, int reg)                        \
	X(u32, cpu_cc_compute_all, void *env, int op)                                              \
	X(void, cpu_x86_cpuid, void *env, u32, u32, u32 *, u32 *, u32 *, u32 *)                    \
	X(u32, curr_cflags, void *cpu)                                                             \
	X(bool, cpu_restore_state, void *cpu, uintptr_t host_pc)                                   \
	X(void, cpu_loop_exit_noexc, void *cpu)                                                    \
	X(void, raise_exception_err_ra, void *env, int vector, int code, uintptr_t host_pc)        \
	X(void, cpu_interrupt, void *cpu, int requests)                                            \
	X(void, cpu_reset_interrupt, void *cpu, int requests)                                      \
	X(int, x86_cpu_pending_interrupt, void *cpu, int requests)                                 \
	X(bool, x86_cpu_exec_interrupt, void *cpu, int requests)                                   \
	X(void, x86_cpu_do_interrupt, void *cpu)                                                   \
	X(void, breakpoint_handler, void *cpu)                                                     \
	X(void *, cpu_get_current_apic, void)                                                      \
	X(u64, cpu_get_apic_base, void *apic)                                                      \
	X(int, cpu_set_apic_base, void *apic, u64 value)                                           \
	X(s64, cpu_get_clock, void)                                                                \
	X(void *, get_system_memory, void)                                                         \
	X(void, memory_region_init_io, void *, void *, const void *, void *, const char *, u64)    \
	X(void, memory_region_add_subregion_overlap, void *, u64, void *, int priority)            \
	X(void, async_run_on_cpu, void *cpu, void (*)(void *cpu, void *data), void *data)          \
	X(void, qemu_register_reset, void (*)(void *data), void *data)                             \
	X(void, qemu_system_reset_request, int cause)                                              \
	X(int, vm_stop, int state)

#define QEMU_POINTER(result, name, ...) result (*(name))(__VA_ARGS__);
/* clang-format on */

extern struct qemu_functions {
	QEMU_FUNCTIONS(QEMU_POINTER)
} qemu;

/* Resolves the functions in `qemu`. Returns NULL, or a one-line error message if this QEMU is unsupported. */
char *qemu_resolve_symbols(int interface);

/* Prints a one-line error message and terminates QEMU with exit status 2. */
_Noreturn void die(const char *format, ...) PRINTF(1, 2);

struct qemu_cpu {
	void *object;
	u64 *regs; /* start of CPUX86State, and thus the `env` argument of QEMU's functions */
	struct x86_state *state;
	u32 *cflags;
	GByteArray *scratch;
	/* An interrupt request is pending, which QEMU handles only after the block exits. */
	bool interrupted;
};

/* Returns the CPU object that the calling thread is running, or NULL. */
void *qemu_get_current_cpu(void);

struct qemu_cpu *qemu_attach_cpu(unsigned index);

/*
 * These hooks replace QEMU's handlers. The first two run under the big QEMU lock and must call the original
 * handler.
 */
struct cpu_hooks {
	void (*exception)(void *object);
	bool (*interrupt)(void *object, int requests);
	void (*unwound)(void *object); /* Runs after QEMU restores EIP to an instruction inside a block. */
};

void qemu_hook_cpus(const struct cpu_hooks *hooks);

/*
 * Switches `cpu` from variant `from` to variant `to` (0 to 255) at its next block; QEMU translates blocks on
 * demand. Blocks are chained, so the caller must exit the CPU loop unless it is single-stepping.
 */
void qemu_select_variant(struct qemu_cpu *cpu, unsigned from, unsigned to, bool single_step);

/* Exits the block and resumes at EIP. The guest's registers must be in memory; see docs/model.md. */
_Noreturn void qemu_leave_block(struct qemu_cpu *cpu);

void qemu_request_interrupt(struct qemu_cpu *cpu, enum interrupt_request request);
void qemu_read_register(const struct qemu_cpu *cpu, enum gdb_register reg, void *value, size_t size);
void qemu_change_flags(struct qemu_cpu *cpu, u64 clear, u64 set);
struct cpuid qemu_get_cpuid(const struct qemu_cpu *cpu, u32 leaf, u32 subleaf);
void qemu_set_apic_base(u64 value);

/* Access the physical address space, devices included. Only a CPU's thread may call these. */
void qemu_read_physical(u64 address, void *data, size_t size);
void qemu_write_physical(u64 address, const void *data, size_t size);

/* Reads the calling CPU's APIC. Returns false if it is not in x2APIC mode or has no register at `offset`. */
bool qemu_read_x2apic(u32 offset, u64 *value);

/* Writes the calling CPU's APIC, which must be in x2APIC mode. */
void qemu_write_x2apic(u32 offset, u64 value);

/* Copies at most `capacity` bytes of `insn` to `bytes`, and returns the number copied. */
size_t qemu_get_instruction_bytes(const void *insn, u8 *bytes, size_t capacity);

/*
 * Maps 32-bit MMIO registers over `size` bytes at physical `address`, for all CPUs. The caller must hold the
 * big QEMU lock.
 */
void qemu_add_mmio_overlay(u64 address, u64 size, u64 (*read)(void *base, u64 offset, unsigned size),
			   void (*write)(void *base, u64 offset, u64 value, unsigned size), void *base);
