/* Declares the functions that the files of cpu/ share. This header is private to cpu/. */
#pragma once

#include "cpu/area.h"
#include "cpu/machine.h"

#define CPUID_FEATURES 1

#define MSR_EFER 0xc0000080
#define EFER_SCE BIT(0)
#define EFER_LME BIT(8)
#define EFER_NXE BIT(11)

struct __attribute__((packed)) table_register {
	u16 limit;
	u64 base;
};

/* percpu.c */
void cpus_init(const struct machine *machine);
void cpu_set_online(struct cpu *cpu, bool online);

/* topology.c sets the socket, core and thread numbers of every CPU. */
void topology_init(void);

/* paging.c */
extern u64 *page_root;
void paging_init(const struct machine *machine);
void paging_map_identity(u64 address, size_t size, unsigned flags);
void paging_unmap(u64 address, size_t size);
bool paging_has_nx(void);
unsigned paging_get_root_level(void);

/* descriptors.c */
void idt_init(void);
void descriptors_init(struct cpu_area *area);
void descriptors_load(struct cpu_area *area);

/*
 * The next two functions run on the boot CPU, under the firmware's page tables. descriptors_load() must
 * follow descriptors_leave_firmware().
 */
void descriptors_leave_firmware(void);
void descriptors_enter_firmware(void);
bool descriptors_are_loaded(void);

/* takeover.c loads the kernel's descriptor tables, page tables and control registers on this CPU. */
void cpu_enter_kernel_mode(void);

/* Disables firmware calls after a #MC in cpu_call_firmware(), and runs `function` in kernel mode. */
_Noreturn void cpu_abort_firmware_call(void (*function)(void *), void *argument);

/* machine_check.c records and clears the MCA banks. The result is true if execution can resume at `rip`. */
bool machine_check_handle(struct machine_check_queue *queue, u64 rip);

/* mtrr.c */
void mtrr_save_boot_cpu(void);
void mtrr_synchronize(void);

/* apic.c */
struct apic_state {
	u32 task_priority, spurious;
	u32 lint0;
	u32 timer, timer_divide, timer_count;
};

void apic_init(void);
void apic_setup(void);
void apic_save(struct apic_state *state);
void apic_restore(const struct apic_state *state);
void apic_end_interrupts(void);

/* time.c */
void time_init(const struct timers *timers);
bool timer_is_running(void);
void timer_arm(u64 us);
void timer_disarm(void);

/* sleep.c */
void sleep_init(void);

/*
 * Halts until an interrupt or for about `us` microseconds. It may return immediately, so call it in a loop.
 */
void cpu_halt_us(u64 us);

/* smp.c */
_Noreturn void smp_cpu_main(void);
void smp_mark_busy(const struct cpuset *cpus);
bool smp_wait_for_completion(u64 timeout_us);
struct cpuset smp_take_offline(const struct cpuset *cpus);

/* user.c */
void user_init(struct cpu_area *area);
bool user_check_timeout(void);

/* trap.c implements this handler, which entry.asm calls. */
void trap_dispatch(struct trap_frame *frame);

/* entry.asm */
#define TRAP_STUB_SIZE 16
extern const u8 trap_stubs[], trap_recovery[], ignore_nmi[], user_thunk[], user_return[];
extern const u8 fixup_start[], fixup_end[], fixup_handler[], halt_instruction[];
bool trap_call(void (*function)(void *), void *argument, u64 *recovery_rsp);
_Noreturn void resume_frame(const struct iret_frame *frame);
u64 user_enter(u64 a, u64 b, u64 c, u64 d, const void *function, const struct user_entry *entry);
void call_on_stack(void (*function)(void *), void *argument, u64 stack_top, u64 *old_rsp);
void load_segments(u64 code, u64 data);
bool xsetbv_safe(u32 index, u64 value);
void halt_for_interrupt(void);

/* Enables interrupts briefly, so that the pending ones are delivered. */
static inline void service_pending_interrupts(void)
{
	__asm__ volatile("sti; nop; nop; cli" : : : "memory");
}
