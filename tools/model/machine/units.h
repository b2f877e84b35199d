/* Manages the unit instances of one CPU and calls their hooks. */
#pragma once

#include "model/timeline.h"
#include "model/unit.h"

struct instance {
	const struct unit *unit;
	void *self;
	unsigned watch_flags;
};

struct units {
	struct instance *end;
	struct instance instances[];
};

/* Frees the CPU's existing units, then creates and resets those that apply to it. */
void units_reset(struct cpu *cpu);

void units_amend_cpuid(const struct cpu *cpu, u32 leaf, u32 subleaf, struct cpuid *value);

/* Sets the watch flags of the unit whose state is `self`. Returns the union of all units' flags. */
unsigned units_set_watch_flags(struct cpu *cpu, const void *self, unsigned flags);

/* clang-format off */
#define FOR_UNITS_WITH(cpu, hook)                                                          \
	for (struct instance *it = (cpu)->units->instances; it < (cpu)->units->end; it++) \
		if (it->unit->hook)

#define CALL_UNITS(cpu, hook, ...) \
	FOR_UNITS_WITH(cpu, hook) it->unit->hook(cpu, it->self, ##__VA_ARGS__)

#define CALL_WATCHERS(cpu, flags, hook, ...) \
	FOR_UNITS_WITH(cpu, hook) if (it->watch_flags & (flags)) it->unit->hook(cpu, it->self, __VA_ARGS__)

/* Calls `hook` on each unit until one handles the access, and evaluates to that unit's result. */
#define DISPATCH_TO_UNITS(cpu, hook, ...)                                                      \
	({                                                                             \
		enum access_result result_ = UNHANDLED;                                         \
		FOR_UNITS_WITH(cpu, hook)                                              \
			if (result_ == UNHANDLED)                                       \
				result_ = it->unit->hook(cpu, it->self, __VA_ARGS__);  \
		result_;                                                               \
	})
/* clang-format on */
