#include "model/machine/machine.h"

#include "model/core/stream.h"
#include "model/core/timeline_state.h"
#include "model/machine/cpuid.h"
#include "model/machine/platform.h"
#include "model/machine/units.h"
#include "model/pmu/counter.h"
#include "model/pmu/signal.h"
#include "model/qemu/qemu.h"
#include "model/requirements.h"
#include "model/seed.h"

static const struct settings *settings;
static struct topology topology;
static struct cpu *cpus[MAX_CPUS];

const struct profile *machine_get_profile(void)
{
	return settings->profile;
}

const struct topology *machine_get_topology(void)
{
	return &topology;
}

unsigned machine_get_cpu_count(void)
{
	return settings->cpus;
}

struct cpu *machine_get_cpu(unsigned index)
{
	return cpus[index];
}

struct cpu *machine_find_cpu(const void *object)
{
	static __thread unsigned last;

	for (unsigned tries = 0; tries < settings->cpus; tries++, last = (last + 1) % settings->cpus)
		if (cpus[last]->qemu->object == object)
			return cpus[last];
	return NULL;
}

struct cpu *machine_get_current_cpu(void)
{
	return machine_find_cpu(qemu_get_current_cpu());
}

static void enable_injections(void)
{
	for (unsigned i = 0; i < settings->injections->len; i++) {
		const struct selected_injection *selection =
			&g_array_index(settings->injections, struct selected_injection, i);

		for (unsigned cpu = 0; cpu < settings->cpus; cpu++)
			selection->injection->enabled[cpu] |=
				selection->cpu == EVERY_CPU || selection->cpu == (int)cpu;
	}
}

static void read_topology(const struct qemu_cpu *cpu)
{
	const struct cpuid core = qemu_get_cpuid(cpu, LEAF_TOPOLOGY, 0),
			   package = qemu_get_cpuid(cpu, LEAF_TOPOLOGY, 1);

	if (qemu_get_cpuid(cpu, LEAF_VENDOR, 0).eax < LEAF_XSAVE)
		die("the model needs -cpu max");
	topology = (struct topology){ core.ebx, package.ebx, core.eax, package.eax };
	if (topology.core_threads > 2)
		die("a core has one or two threads, not %u", topology.core_threads);
}

static void identify_cpu(struct cpu *cpu, bool virtual)
{
	const struct core_type *core_types = settings->profile->core_types;
	unsigned core_type_count = 1;

	while (core_type_count < MAX_CORE_TYPES && core_types[core_type_count].leaf_count)
		core_type_count++;
	cpu->core_type = &core_types[cpu->index / topology.core_threads % core_type_count];
	cpu->sibling = topology.core_threads == 2 ? cpus[cpu->index ^ 1] : NULL;
	cpu->virtual = virtual;
	cpuid_identify_cpu(cpu);
}

static void allocate_cpus(const struct settings *new_settings)
{
	settings = new_settings;
	seed_set(settings->seed);
	enable_injections();
	for (unsigned i = 0; i < settings->cpus; i++) {
		/*
		 * The alignment prevents false sharing, because each thread writes its own struct cpu
		 * frequently.
		 */
		cpus[i] = g_aligned_alloc0(1, sizeof(struct cpu), 128);
		cpus[i]->index = i;
	}
}

static void identify_cpus(void)
{
	bool virtual = false;

	for (unsigned i = 0; i < settings->cpus; i++)
		virtual |= is_hypervisor_enabled(cpus[i]);
	for (unsigned i = 0; i < settings->cpus; i++)
		identify_cpu(cpus[i], virtual);
}

char *machine_check_settings(const struct settings *new_settings, unsigned core_threads)
{
	allocate_cpus(new_settings);
	topology.core_threads = core_threads;
	identify_cpus();
	return check_requirements(settings);
}

void machine_create(const struct settings *new_settings)
{
	allocate_cpus(new_settings);
	for (unsigned i = 0; i < settings->cpus; i++) {
		cpus[i]->qemu = qemu_attach_cpu(i);
		cpus[i]->apic_id = qemu_get_cpuid(cpus[i]->qemu, LEAF_TOPOLOGY, 0).edx;
	}
	read_topology(cpus[0]->qemu);
	identify_cpus();

	const char *error = check_requirements(settings);

	if (error)
		die("%s", error);
	machine_reset();
}

void machine_reset(void)
{
	for (unsigned i = 0; i < settings->cpus; i++) {
		struct cpu *cpu = cpus[i];

		cpu->microcode = settings->profile->microcode;
		seed_cpu(cpu);
		stream_reset(cpu);
		timeline_reset(cpu);
		counters_reset(cpu);
		signals_reset(cpu);
		units_reset(cpu);
		/* Timers armed during reset do not count as PMU use by the guest. */
		cpu->timeline->instrumented = false;
	}
}
