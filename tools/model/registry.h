/* Profiles, faults and hazards are registered at link time, each next to the code that it modifies. */
#pragma once

#include "model/catalog.h"
#include "model/cpu.h"

/* Adds `pointer` to the array that the linker places between __start_SET and __stop_SET. */
#define REGISTER(set, id, pointer) \
	static const void *const id##_in_##set __attribute__((used, section(#set))) = (pointer)

/* Describes a fault, hazard or fatal fault, and the CPUs on which the plugin's arguments enabled it. */
struct injection {
	struct catalog_entry entry;
	const char *file; /* source file that declares it */
	bool enabled[MAX_CPUS];
	u64 opportunities[MAX_CPUS];
};

#define INJECTION(kind, id, name, profile, summary)                                                   \
	static struct injection id = { .entry = { kind, name, profile, summary }, .file = __FILE__ }; \
	REGISTER(model_catalog, id, &(id).entry)

/* Declares a hardware defect, on which a PMU test must fail. */
#define FAULT(id, name, profile, summary) INJECTION(CATALOG_FAULT, id, name, profile, summary)

/* Declares unusual but architecturally permitted behaviour, on which no test may fail. */
#define HAZARD(id, name, profile, summary) INJECTION(CATALOG_HAZARD, id, name, profile, summary)

/* Declares a fault that stops or resets the machine during the run, so that no verdict is possible. */
#define FATAL_FAULT(id, name, profile, summary) INJECTION(CATALOG_FATAL_FAULT, id, name, profile, summary)

/*
 * Describes a CPU property that some injections need. The model rejects an injection whose requirement is
 * unmet.
 */
struct requirement {
	bool (*is_met)(struct cpu *cpu);
	const char *description; /* text that follows "it needs" in the error message */
	const char *file;
	/* This list is NULL-terminated. An empty list selects every injection in `file`. */
	const struct injection *const *injections;
};

/* clang-format off */
#define DEFINE_REQUIREMENT(id, condition, description, ...)                                     \
	static bool G_PASTE(id, _is_met)(G_GNUC_UNUSED struct cpu *cpu) { return condition; }   \
	static const struct requirement id = { G_PASTE(id, _is_met), description, __FILE__,     \
					       (const struct injection *const[]){ __VA_ARGS__ } };  \
	REGISTER(model_requirements, id, &(id))
/* clang-format on */

/*
 * Declares that the listed injections need `condition`, an expression of `cpu`. It is evaluated before any
 * unit is reset, and also without QEMU, so it may use only the CPU's identity, topology, injections and PMU
 * CPUID bits.
 */
#define REQUIRE(condition, description, ...) \
	DEFINE_REQUIREMENT(G_PASTE(requirement_, __COUNTER__), condition, description, __VA_ARGS__, NULL)

/* Declares a requirement of every injection in the current source file. */
#define REQUIRE_FOR_FILE(condition, description) REQUIRE(condition, description, NULL)

/* These predicates are for the requirements of injections that apply to both vendors. */
bool is_on_all_cpus(const struct injection *injection);
bool has_counter(struct cpu *cpu, unsigned counter_index);
bool has_global_registers(struct cpu *cpu);
bool has_status_set_register(struct cpu *cpu);

static inline bool is_injected(const struct cpu *cpu, const struct injection *injection)
{
	return injection->enabled[cpu->index];
}

/*
 * Records `opportunity_count` opportunities to inject a fault that occurs once per `period` opportunities.
 * Returns the number of faults to inject.
 */
static inline u64 count_injected_faults(const struct cpu *cpu, struct injection *injection,
					u64 opportunity_count, u64 period)
{
	if (!is_injected(cpu, injection))
		return 0;
	opportunity_count += injection->opportunities[cpu->index];
	injection->opportunities[cpu->index] = opportunity_count % period;
	return opportunity_count / period;
}

static inline bool should_inject_fault(const struct cpu *cpu, struct injection *injection, u64 period)
{
	return count_injected_faults(cpu, injection, 1, period);
}

struct cpuid_leaf {
	u32 leaf, subleaf;
	struct cpuid value;
};

/*
 * Holds the CPUID leaves of one core type; a missing leaf reads as 0. The model takes the CPU identity and
 * the PMU's leaves and bits from here (see cpuid.c), the instruction set from QEMU, and the topology from
 * -smp.
 */
struct core_type {
	const struct cpuid_leaf *leaves;
	size_t leaf_count;
};

/* clang-format off */
#define LEAVES(...)                                                      \
	{ (const struct cpuid_leaf[]){ __VA_ARGS__ },                    \
	  ARRAY_SIZE(((const struct cpuid_leaf[]){ __VA_ARGS__ })) }
/* clang-format on */

#define MAX_CORE_TYPES 4

/* Describes a CPU model. Units depend only on CPUID, so a profile can also be built from a dump. */
struct profile {
	struct catalog_entry entry;
	u32 microcode;
	struct core_type
		/* Core types are assigned to cores round-robin. Unused entries have no leaves. */
		core_types[MAX_CORE_TYPES];
};

#define PROFILE(id, name, summary, ...)                                                                      \
	static const struct profile id = { .entry = { CATALOG_PROFILE, name, NULL, summary }, __VA_ARGS__ }; \
	REGISTER(model_catalog, id, &(id).entry)

/*
 * Builds a profile from the CPUID dump at `path`. On failure, returns NULL and sets `*error` to a one-line
 * message that the caller frees with g_free().
 */
const struct profile *load_profile_from_dump(const char *path, char **error);
