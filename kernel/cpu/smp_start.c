/* Starts the APs with the INIT-SIPI sequence (Intel SDM vol. 3, 9.4.4; AMD APM vol. 2, 16.5). */
#include "cpu/apic.h"
#include "cpu/internal.h"
#include "cpu/paging.h"
#include "cpu/smp.h"
#include "cpu/time.h"
#include "lib/string.h"

/* No x86-64 CPU needs the 10 ms delay after INIT that the manuals specify. */
#define AFTER_INIT_US	 200
#define SIPI_INTERVAL_US (10 * US_PER_MS)

/* Hardware starts within microseconds. These timeouts allow for an emulator on a loaded host. */
#define START_TIMEOUT_US	 (5 * US_PER_SECOND)
#define START_TIMEOUT_PER_CPU_US (20 * US_PER_MS)

/*
 * This overlays the start of trampoline.asm. `gdt_base` and `long_mode_address` are offsets until relocated.
 */
struct trampoline_header {
	u16 jump_and_gdt_limit[4];
	u32 gdt_base;
	u32 long_mode_address;
	u32 long_mode_selector;
	u32 cr3, cr4, efer;
	u64 exit;
};

extern const u8 trampoline[], trampoline_end[], trampoline_exit[];

/* trampoline_exit searches this table for the stack of the starting CPU. */
struct start_slot {
	u64 apic_id;
	u64 stack_top;
} * start_slots;
unsigned start_slot_count;

static void map_low_pages(u64 address, unsigned flags)
{
	paging_map_identity(address, LOW_PAGES_SIZE, flags);
	flush_tlb();
}

/*
 * An AP can load only a 32-bit CR3 before long mode, so it starts with a copy of the root table in low
 * memory.
 */
static void install_trampoline(u64 code_page)
{
	struct trampoline_header *header = (struct trampoline_header *)code_page;
	u64 root_copy = code_page + PAGE_SIZE;

	memcpy(header, trampoline, (u64)trampoline_end - (u64)trampoline);
	memcpy((void *)root_copy, page_root, PAGE_SIZE);
	header->gdt_base += code_page;
	header->long_mode_address += code_page;
	header->cr3 = root_copy;
	header->cr4 = read_cr4() & (CR4_PAE | CR4_LA57);
	header->efer = rdmsr(MSR_EFER) & (EFER_LME | EFER_NXE);
	header->exit = (u64)trampoline_exit;
	map_low_pages(code_page, PAGE_EXEC);
}

/*
 * An xAPIC matches only the low byte of its id. Two CPUs with the same low byte would both start on one
 * stack.
 */
static void find_ambiguous_xapic_ids(bool ambiguous[static UINT8_MAX + 1])
{
	for_each_cpu(cpu, get_present_cpus())
		ambiguous[(u8)cpu->apic_id] |= !apic_is_x2apic() && cpu->apic_id > LAST_XAPIC_ID;
}

static struct cpuset list_reachable_cpus(void)
{
	struct cpuset cpus = { 0 };
	bool ambiguous[UINT8_MAX + 1] = { 0 };

	find_ambiguous_xapic_ids(ambiguous);
	start_slots = memory_alloc(get_cpu_count() * sizeof(*start_slots), CACHE_LINE);
	for_each_cpu(cpu, get_present_cpus()) {
		if (cpu == this_cpu() || ambiguous[(u8)cpu->apic_id])
			continue;
		start_slots[start_slot_count++] =
			(struct start_slot){ cpu->apic_id, STACK_TOP(get_cpu_area(cpu)->stack) };
		cpuset_add(&cpus, cpu->index);
		cpu_set_online(cpu, true);
	}
	return cpus;
}

static void send_ipi_to_pending_cpus(const struct cpuset *cpus, u32 command)
{
	for_each_cpu(cpu, cpus) {
		if (__atomic_load_n(&get_cpu_area(cpu)->busy, __ATOMIC_ACQUIRE))
			apic_send_ipi(cpu->apic_id, command | ICR_ASSERT);
	}
}

/*
 * A CPU in SMM latches INIT until RSM and discards SIPIs, so the SIPI is repeated until the timeout. A CPU
 * that is already running ignores it.
 */
static void start_cpus(const struct cpuset *cpus, u64 code_page)
{
	u64 deadline_us = get_time_us() + START_TIMEOUT_US + get_cpu_count() * START_TIMEOUT_PER_CPU_US;

	smp_mark_busy(cpus);
	send_ipi_to_pending_cpus(cpus, ICR_INIT);
	cpu_sleep_us(AFTER_INIT_US);
	do {
		send_ipi_to_pending_cpus(cpus, ICR_STARTUP | code_page / PAGE_SIZE);
		if (smp_wait_for_completion(SIPI_INTERVAL_US))
			return;
	} while (get_time_us() < deadline_us);
	smp_take_offline(cpus);
}

void smp_start(u64 low_pages)
{
	if (!low_pages || get_cpu_count() == 1)
		return;

	struct cpuset cpus = list_reachable_cpus();

	/* After ExitBootServices the pages may still hold tables that ResetSystem runs under. */
	void *backup = memory_reserve(LOW_PAGES_SIZE, CACHE_LINE);

	mtrr_save_boot_cpu();
	map_low_pages(low_pages, PAGE_WRITE);
	memcpy(backup, (const void *)low_pages, LOW_PAGES_SIZE);
	install_trampoline(low_pages);
	start_cpus(&cpus, low_pages);
	map_low_pages(low_pages, PAGE_WRITE);
	memcpy((void *)low_pages, backup, LOW_PAGES_SIZE);
}
