#include "model/machine/units.h"

#include <stdlib.h>
#include <string.h>

extern const struct unit *const __start_model_units[], *const __stop_model_units[];

static size_t get_unit_count(void)
{
	return __stop_model_units - __start_model_units;
}

static int compare_order(const void *a, const void *b)
{
	const struct unit *left = ((const struct instance *)a)->unit,
			  *right = ((const struct instance *)b)->unit;

	return left->order != right->order ? left->order - right->order : strcmp(left->name, right->name);
}

static void free_units(struct units *units)
{
	for (struct instance *it = units->instances; it < units->end; it++)
		g_free(it->self);
	g_free(units);
}

void units_reset(struct cpu *cpu)
{
	g_clear_pointer(&cpu->units, free_units);
	struct units *units = g_malloc0(sizeof(*units) + get_unit_count() * sizeof(struct instance));

	cpu->units = units;
	units->end = units->instances;
	for (size_t i = 0; i < get_unit_count(); i++) {
		const struct unit *unit = __start_model_units[i];

		/* The state's address identifies a unit, so at least one byte is allocated. */
		if (!unit->applies || unit->applies(cpu))
			*units->end++ =
				(struct instance){ .unit = unit, .self = g_malloc0(MAX(unit->size, 1)) };
	}
	qsort(units->instances, units->end - units->instances, sizeof(struct instance), compare_order);
	CALL_UNITS(cpu, reset);
}

void *unit_get_state(const struct cpu *cpu, const char *name)
{
	for (const struct instance *it = cpu->units->instances; it < cpu->units->end; it++)
		if (strcmp(it->unit->name, name) == 0)
			return it->self;
	return NULL;
}

void units_amend_cpuid(const struct cpu *cpu, u32 leaf, u32 subleaf, struct cpuid *value)
{
	for (size_t i = 0; i < get_unit_count(); i++)
		if (__start_model_units[i]->cpuid)
			__start_model_units[i]->cpuid(cpu, leaf, subleaf, value);
}

unsigned units_set_watch_flags(struct cpu *cpu, const void *self, unsigned flags)
{
	unsigned all_flags = 0;

	for (struct instance *it = cpu->units->instances; it < cpu->units->end; it++) {
		if (it->self == self)
			it->watch_flags = flags;
		all_flags |= it->watch_flags;
	}
	return all_flags;
}
