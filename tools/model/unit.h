/*
 * A unit is one component of a PMU, such as a vendor's counter registers, a sampling engine or an erratum.
 * Each CPU to which it applies has `size` bytes of zero-initialised state, which every hook receives as
 * `self`. All hooks are optional and run on that CPU's thread.
 */
#pragma once

#include "model/events.h"
#include "model/registry.h"

/* An access to a PMU MSR that no unit handles raises #GP. QEMU handles all other MSRs. */
enum access_result { UNHANDLED, HANDLED, RAISE_GP };

enum halt_kind { HALT_HLT, HALT_MWAIT, HALT_BY_UNIT };

struct unit {
	const char *name;
	size_t size;
	/* Hooks run in ascending order. A unit that only observes an MSR uses a negative order. */
	int order;

	/*
	 * Modifies a CPUID leaf. It is called even if the unit does not apply, so it has no state. It may use
	 * get_profile_cpuid().
	 */
	void (*cpuid)(const struct cpu *cpu, u32 leaf, u32 subleaf, struct cpuid *value);

	bool (*applies)(struct cpu *cpu);	    /* If NULL, the unit applies to every CPU. */
	void (*reset)(struct cpu *cpu, void *self); /* Runs at power-on, with `self` zeroed. */
	void (*init)(struct cpu *cpu, void *self);  /* Runs when the CPU restarts after INIT. */

	/* These run after the privilege check, with all preceding instructions already counted. */
	enum access_result (*rdmsr)(struct cpu *cpu, void *self, u32 msr, u64 *value);
	enum access_result (*wrmsr)(struct cpu *cpu, void *self, u32 msr, u64 value);
	enum access_result (*rdpmc)(struct cpu *cpu, void *self, u32 index, u64 *value);
	enum access_result (*port_in)(struct cpu *cpu, void *self, u16 port, u32 *value);

	/*
	 * With WATCH_BRANCHES, this runs for each taken branch, interrupt and exception before it is counted.
	 */
	void (*branch)(struct cpu *cpu, void *self, const struct branch *branch);
	/* With WATCH_STEPS, this runs after each instruction has executed and before it is counted. */
	void (*step)(struct cpu *cpu, void *self, const struct retired *retired);

	/* Runs before a running counter adds `count`, which may be 0. Returns the value to add instead. */
	u64 (*count)(struct cpu *cpu, void *self, unsigned counter_index, u64 count);
	/* Runs after a counter has overflowed and set its status bit. Returns true to suppress the PMI. */
	bool (*overflow)(struct cpu *cpu, void *self, unsigned counter_index);
	/* Runs when a PMI is raised, before its skid. Units implement freeze-on-PMI here. */
	void (*pmi)(struct cpu *cpu, void *self);

	/* Runs when the CPU halts, before in-flight interrupts are delivered. For MWAIT, `hint` is EAX. */
	void (*halt)(struct cpu *cpu, void *self, enum halt_kind kind, u32 hint);
	void (*wake)(struct cpu *cpu, void *self, u64 halted_ticks);
	/* Runs at XBEGIN. Every transaction aborts immediately, which is architecturally permitted. */
	void (*transaction)(struct cpu *cpu, void *self);
	/* Runs before and after the events of an SMI handler are counted. */
	void (*smm)(struct cpu *cpu, void *self, bool entering);
};

#define UNIT(id, ...)                                               \
	static const struct unit id = { .name = #id, __VA_ARGS__ }; \
	REGISTER(model_units, id, &(id))

/*
 * Returns the state of the unit `name` on `cpu`, or NULL if it does not apply. The search is linear, so cache
 * the result.
 */
void *unit_get_state(const struct cpu *cpu, const char *name);
