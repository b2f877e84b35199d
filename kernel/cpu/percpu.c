#include "cpu/internal.h"
#include "cpu/paging.h"
#include "lib/string.h"

static struct cpu_area *areas;
static unsigned cpu_count;
static struct cpuset present_cpus;
static struct cpuset online_cpus;

unsigned get_cpu_count(void)
{
	return cpu_count;
}

struct cpu *get_cpu(unsigned index)
{
	return index < cpu_count ? &areas[index].cpu : NULL;
}

const struct cpuset *get_present_cpus(void)
{
	return &present_cpus;
}

const struct cpuset *get_online_cpus(void)
{
	return &online_cpus;
}

void cpu_set_online(struct cpu *cpu, bool is_online)
{
	cpu->online = is_online;
	if (is_online)
		cpuset_add(&online_cpus, cpu->index);
	else
		cpuset_remove(&online_cpus, cpu->index);
}

/* Unmaps the guard pages of `area`. No CPU has loaded the page tables yet, so no TLB flush is needed. */
static void protect_stacks(const struct cpu_area *area)
{
	const u8 *guards[] = { area->below_stack, area->below_nmi_stack, area->below_fault_stacks,
			       area->below_user_stack, area->above_user_stack };

	for (size_t i = 0; i < ARRAY_SIZE(guards); i++)
		paging_unmap((u64)guards[i], PAGE_SIZE);
	paging_map_identity((u64)area->user_stack, sizeof(area->user_stack), PAGE_USER | PAGE_WRITE);
}

void cpus_init(const struct machine *machine)
{
	cpu_count = machine->processor_count;
	areas = memory_reserve(cpu_count * sizeof(*areas), sizeof(*areas));

	for (unsigned index = 0; index < cpu_count; index++) {
		const struct processor *processor = &machine->processors[index];
		struct cpu_area *area = &areas[index];

		memset(area, 0, offsetof(struct cpu_area, crashed) + sizeof(area->crashed));
		area->cpu.index = index;
		area->cpu.apic_id = processor->apic_id;
		descriptors_init(area);
		user_init(area);
		protect_stacks(area);
		cpuset_add(&present_cpus, index);
	}
	cpu_set_online(get_cpu(0), true);
	topology_init();
}
