#include "model/requirements.h"

#include <string.h>

#include "model/intel/pmu_info.h"
#include "model/machine/machine.h"
#include "pmu/amd/regs.h"

extern const struct requirement *const __start_model_requirements[], *const __stop_model_requirements[];

bool is_on_all_cpus(const struct injection *injection)
{
	return !memchr(injection->enabled, false, machine_get_cpu_count());
}

/* On AMD, this considers only the legacy counters, which every CPU model has. */
bool has_counter(struct cpu *cpu, unsigned counter_index)
{
	return is_intel(cpu) ? intel_get_pmu_info(cpu)->counters & BIT(counter_index)
			     : counter_index < AMD_LEGACY_COUNTERS;
}

static bool has_perfmon_version(struct cpu *cpu, unsigned intel_version)
{
	return is_intel(cpu) ? intel_get_pmu_info(cpu)->version >= intel_version
			     : get_guest_cpuid(cpu, CPUID_AMD_PERFMON, 0).eax & AMD_PERFMON_EAX_V2;
}

bool has_global_registers(struct cpu *cpu)
{
	return has_perfmon_version(cpu, 2);
}

bool has_status_set_register(struct cpu *cpu)
{
	return has_perfmon_version(cpu, 4);
}

static bool is_required_by(const struct requirement *requirement, const struct injection *injection)
{
	for (const struct injection *const *listed = requirement->injections; *listed; listed++)
		if (*listed == injection)
			return true;
	return !requirement->injections[0] && strcmp(requirement->file, injection->file) == 0;
}

/*
 * Returns an unmet requirement of `injection`, or NULL. A file-wide one takes precedence because it is more
 * general.
 */
static const struct requirement *find_unmet_requirement(struct cpu *cpu, const struct injection *injection)
{
	const struct requirement *unmet = NULL;

	for (const struct requirement *const *it = __start_model_requirements; it < __stop_model_requirements;
	     it++)
		if (is_required_by(*it, injection) && (!unmet || !(*it)->injections[0]) &&
		    !(*it)->is_met(cpu))
			unmet = *it;
	return unmet;
}

static char *check_injection(const struct selected_injection *selection)
{
	const struct catalog_entry *entry = &selection->injection->entry;
	const struct requirement *unmet = NULL;

	for (unsigned index = 0; index < machine_get_cpu_count(); index++) {
		if (selection->cpu != EVERY_CPU && selection->cpu != (int)index)
			continue;
		unmet = find_unmet_requirement(machine_get_cpu(index), selection->injection);
		if (!unmet)
			return NULL;
	}
	g_assert(unmet);

	g_autofree char *suffix =
		selection->cpu == EVERY_CPU ? g_strdup("") : g_strdup_printf("@%d", selection->cpu);

	return g_strdup_printf("%s %s%s cannot act on this machine: it needs %s; its example profile is %s",
			       entry->kind == CATALOG_HAZARD ? "hazard" : "fault", entry->name, suffix,
			       unmet->description, entry->profile);
}

char *check_requirements(const struct settings *settings)
{
	char *error = NULL;

	for (unsigned i = 0; !error && i < settings->injections->len; i++)
		error = check_injection(&g_array_index(settings->injections, struct selected_injection, i));
	return error;
}
