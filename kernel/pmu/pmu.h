/*
 * This is the vendor-independent description of one CPU's PMU.
 *
 * A counter's index is its bit in the global control register: 0 to 31 for general counters, and FIXED(j) for
 * fixed counter j. A set of counters is a bit mask. A `select` value has the layout of a general counter's
 * control register (pmu/regs.h); for a fixed counter, the driver translates the bits that apply.
 */
#pragma once

#include "cpu/percpu.h"
#include "lib/format.h"
#include "pmu/amd/amd.h"
#include "pmu/coverage.h"
#include "pmu/cpu_info.h"
#include "pmu/event.h"
#include "pmu/intel/intel.h"
#include "pmu/regs.h"

#define FIXED(j)	 (32 + (j))
#define MAX_COUNTERS	 FIXED(16)
#define GENERAL_COUNTERS BITS(FIXED(0) - 1, 0)
#define FIXED_COUNTERS	 BITS(MAX_COUNTERS - 1, FIXED(0))
#define EVEN_COUNTERS	 UINT64_C(0x5555555555555555)

#define EVTSEL_ALL_RINGS (EVTSEL_USR | EVTSEL_OS)

/* The period stays below 2^31, because a legacy counter write on Intel sign-extends bit 31. */
#define MAX_PERIOD BITS(30, 0)

struct event_plan;
struct event_spec;
struct lbr_driver;
struct pmu;

struct pmu_driver {
	/* Returns the revision of the loaded microcode. */
	u32 (*read_microcode)(void);

	/*
	 * Sets the fields from `version` on, and `firmware_counters`, without writing to the PMU. It must use
	 * the safe MSR accessors, because the platform suite reports advertised registers that fault.
	 */
	void (*probe)(struct pmu *pmu);

	/* Adds the vendor's coverage gaps to pmu->gaps. It is called after pmu->usable is set. */
	void (*find_gaps)(struct pmu *pmu);

	/*
	 * Applies the vendor's rules to `plan`, which starts as the event's default encoding on any general
	 * counter. On failure, returns false and adds the reason to `error`.
	 */
	bool (*plan_event)(const struct event_spec *spec, const struct pmu *pmu, struct event_plan *plan,
			   struct text *error);

	/* Writes `select` to the control of `counter`. The counter is stopped if EVTSEL_EN is clear. */
	void (*write_control)(struct pmu *pmu, unsigned counter, u64 select);

	/*
	 * This optional hook disables the other units that a test may have enabled, unless firmware uses
	 * them.
	 */
	void (*reset)(struct pmu *pmu);

	/* This optional hook undoes the changes that `reset` made to the firmware's settings. */
	void (*restore)(struct pmu *pmu);

	/* This optional hook appends vendor-specific keys to the log's `pmu` line, each after a space. */
	void (*describe)(const struct pmu *pmu, struct text *text);
};

/* Returns the driver for `architecture`, or NULL for ARCH_UNKNOWN. */
const struct pmu_driver *pmu_find_driver(enum architecture architecture);

struct counter_regs {
	u32 control;	   /* 0 for a fixed counter */
	u32 count;	   /* MSR that accepts the widest writes */
	u32 alias_control; /* alternative MSRs for the same registers, or 0 */
	u32 alias_count;
	u32 rdpmc;	      /* ECX value for RDPMC */
	bool count_is_narrow; /* a write to `count` sign-extends bit 31 */
	bool alias_is_narrow; /* a write to `alias_count` sign-extends bit 31 */
	u64 mask;	      /* implemented bits of the count */
};

/* This selects when the handler unmasks LVTPC on CPUs where interrupt delivery masks it. */
enum lvt_unmask { UNMASK_NEVER, UNMASK_BEFORE_RESUME, UNMASK_LAST };

struct pmu {
	struct cpu_info cpu_info;
	const struct pmu_driver *driver; /* NULL for an unknown vendor */
	const char *absent_reason;	 /* reason why there are no counters, or NULL */

	u64 firmware_counters; /* counters that were running at entry */
	u64 usable;	       /* counters that tests may program */
	u64 tested;	       /* counters that a test has enabled so far */
	u64 stuck_counters;    /* counters that could not be reset after a test, and are no longer usable */
	u32 faulting_msr;      /* an advertised MSR that raises #GP, or 0 */
	u64 status_at_entry;   /* value of the global status register at entry */
	u64 unexpected_status; /* status bits that an NMI found set for no active counter */

	unsigned version; /* Intel's architectural version; 2 for AMD's PerfMonV2, else 0 */
	unsigned width;	  /* width of the general counters in bits */
	u64 present;
	struct counter_regs counter[MAX_COUNTERS];
	struct event event[EV_COUNT];

	/* These are MSR addresses. Each is 0 if the CPU lacks the register. */
	u32 global_ctrl, fixed_ctrl, global_status, status_clear, status_set, smi_count;

	u64 status_flags;   /* documented non-counter status bits; cleared and not reported */
	u64 ignored_status; /* status bits that an erratum sets spuriously; they cause no warning */
	u64 merge_select;   /* makes an odd counter the upper half of the even one below it, or 0 */
	u64 min_period;	    /* shortest period that the CPU's errata permit */
	enum lvt_unmask lvt_unmask;
	bool ibs, brs, lbr, pebs;
	const struct lbr_driver *lbr_driver; /* valid if `lbr` is set */

	/* This is set if far transfers add to the counts of instructions and of all branches. */
	bool overcounts_far_transfers;

	struct coverage_gaps gaps;

	union {
		struct amd_pmu amd;
		struct intel_pmu intel;
	};

	/* pmu_probe() saves the firmware's register values here. */
	struct {
		u64 global_ctrl, fixed_ctrl;
		u32 lvtpc;
		u64 control[MAX_COUNTERS], count[MAX_COUNTERS];
	} entry;
};

static inline struct pmu *this_pmu(void)
{
	return this_cpu()->pmu;
}

/* Declares `counter`, and runs the loop body for each counter index in the mask `set`. */
#define for_each_counter(counter, set) for_each_bit(counter, set)

/*
 * Enumerates this CPU's PMU and saves its state. With `intrusive`, the counters that firmware uses are usable
 * too.
 */
void pmu_probe(struct pmu *pmu, bool intrusive);

/* Stops and zeroes the usable counters, clears their status and masks LVTPC. It runs before every test. */
void pmu_reset(struct pmu *pmu);

/* Clears `bits` in the global status, twice for a sticky counter. The counters must be stopped. */
void pmu_clear_status_bits(const struct pmu *pmu, u64 bits);

/* Clears the global status register, if the CPU has one, except for the bits of reserved counters. */
void pmu_clear_status(const struct pmu *pmu);

/* Returns the mask of the reserved counters whose control register has changed since pmu_probe(). */
u64 pmu_get_changed_firmware_counters(const struct pmu *pmu);

/* Restores the register values that pmu_probe() saved. */
void pmu_restore(struct pmu *pmu);

/* Appends the keys of the log's `pmu` line to `text`, each after a space. */
void pmu_describe(const struct pmu *pmu, struct text *text);

/* Appends the name of `counter`, such as "3" or "fixed1", to `text`. */
void text_add_counter(struct text *text, unsigned counter);

/* Returns the mask of the usable counters that can count `event`. */
static inline u64 get_event_counters(const struct pmu *pmu, enum event_id event)
{
	return pmu->event[event].counters & pmu->usable;
}

/*
 * Returns the mask of the counters whose status bit may be set once more after it was cleared, with another
 * PMI. The fixed counter of reference cycles does this, because of its slow clock (Intel's perfmon lists,
 * CPU_CLK_UNHALTED.REF_TSC).
 */
static inline u64 get_sticky_counters(const struct pmu *pmu)
{
	return pmu->event[EV_REF_CYCLES].counters & FIXED_COUNTERS;
}

static inline void counter_write_control(struct pmu *pmu, unsigned counter, u64 select)
{
	if (select & EVTSEL_EN)
		pmu->tested |= BIT(counter);
	pmu->driver->write_control(pmu, counter, select);
}

static inline u64 counter_read(const struct pmu *pmu, unsigned counter)
{
	return rdmsr(pmu->counter[counter].count) & pmu->counter[counter].mask;
}

/* Writes `value`, truncated to the counter's width. A value of -P overflows after P events. */
static inline void counter_write(const struct pmu *pmu, unsigned counter, u64 value)
{
	wrmsr(pmu->counter[counter].count, value & pmu->counter[counter].mask);
}

/*
 * Returns whether a counter that started at a negative count has overflowed, which clears the top bit of
 * `value`.
 */
static inline bool counter_has_wrapped(const struct pmu *pmu, unsigned counter, u64 value)
{
	return value <= pmu->counter[counter].mask >> 1;
}

/* Returns the mask of the counters that are stuck or, unless the run is intrusive, left to firmware. */
static inline u64 pmu_get_reserved_counters(const struct pmu *pmu)
{
	return (pmu->firmware_counters & ~pmu->usable) | pmu->stuck_counters;
}

/* Returns the global control value that enables `counters` and preserves the reserved counters' bits. */
static inline u64 make_global_ctrl(const struct pmu *pmu, u64 counters)
{
	return counters | (pmu->entry.global_ctrl & pmu_get_reserved_counters(pmu));
}
