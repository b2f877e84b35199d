/* Declares the PMU capabilities of an Intel CPU and the interfaces between the Intel units. */
#pragma once

#include "model/counter_set.h"
#include "model/intel/cores.h"
#include "model/seed.h"
#include "model/timeline.h"
#include "model/unit.h"
#include "pmu/intel/lbr_regs.h"
#include "pmu/intel/pebs_regs.h"
#include "pmu/intel/regs.h"
#include "pmu/regs.h"

#define CPUID_FEATURES		  1
#define CPUID_STRUCTURED_FEATURES 7

/* Sandy Bridge to Comet Lake have these general counters only if SMT is disabled. */
#define UPPER_COUNTERS BITS(7, 4)

#define FIXED_COUNTER(n) (FIRST_FIXED_COUNTER + (n))

struct intel_pmu_info {
	const struct intel_core *core;
	u64 counters; /* mask of counter indices, as is `pebs_counters` */
	u64 pebs_counters;
	u64 absent_events; /* mask indexed by enum intel_arch_event */
	u64 select_bits;   /* writable bits of PERFEVTSELn */
	u64 capabilities;
	unsigned version;
	unsigned general_width, fixed_width;
	bool has_capabilities;
	bool metrics; /* PERF_METRICS exists; some hybrid CPUs do not enumerate it */
	bool tsx;
	bool arch_lbr;
};

const struct intel_pmu_info *intel_get_pmu_info(struct cpu *cpu);

/*
 * Returns a basic CPUID leaf as the guest reads it. Above the maximum leaf it returns zeros, whereas Intel
 * CPUs return the data of the maximum leaf.
 */
struct cpuid intel_get_cpuid(struct cpu *cpu, u32 leaf, u32 subleaf);

/* These predicates select the CPUs to which a unit applies. */
bool is_intel(struct cpu *cpu);
bool has_intel_pmu(struct cpu *cpu);
bool has_pebs(struct cpu *cpu);

static inline unsigned get_counter_width(const struct intel_pmu_info *pmu_info, unsigned counter_index)
{
	return counter_index < FIRST_FIXED_COUNTER ? pmu_info->general_width : pmu_info->fixed_width;
}

/* Stores `value` in `reg` for a WRMSR. Returns RAISE_GP if a bit outside `valid` is set. */
static inline enum access_result store_msr(u64 *reg, u64 value, u64 valid)
{
	if (value & ~valid)
		return RAISE_GP;
	*reg = value;
	return HANDLED;
}

static inline enum access_result return_msr_value(u64 *value, u64 reg)
{
	*value = reg;
	return HANDLED;
}

/*
 * Call on_controls_changed() after any change to an enable, filter or freeze control. It calls the hook of
 * each unit below.
 */
void on_controls_changed(struct cpu *cpu);
void pebs_on_controls_changed(struct cpu *cpu);
void lbr_on_controls_changed(struct cpu *cpu);
void metrics_on_controls_changed(struct cpu *cpu);
void errata_on_controls_changed(struct cpu *cpu);
void event_errata_on_controls_changed(struct cpu *cpu);
void aak100_on_controls_changed(struct cpu *cpu);
void any_thread_on_controls_changed(struct cpu *cpu);

u64 intel_get_misc_enable(const struct cpu *cpu);
u64 intel_get_debugctl(const struct cpu *cpu);
u64 get_load_latency_threshold(struct cpu *cpu);

/* Returns the mask of counters that are enabled in PEBS_ENABLE. */
u64 pebs_get_enabled(const struct cpu *cpu);

/*
 * Reports misuse if counter `counter_index`, which the guest is about to change, is running with PEBS
 * enabled.
 */
void pebs_check_stopped(struct cpu *cpu, unsigned counter_index);

/* Call this when the guest writes counter `counter_index`. Depending on the seed, the write disarms PEBS. */
void pebs_on_counter_write(struct cpu *cpu, unsigned counter_index);

/* Returns the LBR entry `age` branches before the newest in PEBS record layout, or zeros if there is none. */
struct pebs_lbr lbr_get_entry(const struct cpu *cpu, unsigned age);

/* Call this before a PMI freezes the LBR. */
void lbr_on_pmi_freeze(struct cpu *cpu);

/* Programs the general counter `counter_index`, after modifying `config` for the errata of its event. */
void program_counter_with_errata(struct cpu *cpu, unsigned counter_index, struct counter_config *config);

/* Call this after the guest has written a register that enables counters. */
void overflow_errata_on_enable_write(struct cpu *cpu);

/* Returns the GLOBAL_STATUS bits that the guest cannot clear. */
u64 errata_get_stuck_status(const struct cpu *cpu);

/* Call this before the guest writes `value` to counter `counter_index`. Returns the value to store. */
u64 errata_on_counter_write(struct cpu *cpu, unsigned counter_index, u64 value);

/* No erratum lists INT, SYSCALL, SYSENTER, SYSRET or SYSEXIT, so they are NO_FAR_TRANSFER. */
enum far_transfer { NO_FAR_TRANSFER, FAR_CALL_JUMP_OR_RETURN, FAR_IRET };

enum far_transfer classify_far_transfer(const struct cpu *cpu, const struct branch *branch);

static inline bool is_call_to_next(const struct branch *branch)
{
	enum { DIRECT_CALL_SIZE = 5 };

	return branch->kind == EV_CALL && branch->to == branch->from + DIRECT_CALL_SIZE;
}

/*
 * Returns true if the erratum `name`, which is `listed` for this CPU model, occurs in this run. Seed 1
 * activates every listed erratum. Other seeds leave some inactive, as may happen on silicon.
 */
bool is_erratum_active(const struct cpu *cpu, bool listed, const char *name);
