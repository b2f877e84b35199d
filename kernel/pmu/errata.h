/*
 * The errata table maps published errata to CPU models and to the symptoms that they explain. Drivers use it
 * for workarounds, and checks for verdicts. Its rows are in pmu/errata/.
 */
#pragma once

#include "pmu/errata/ids.h"
#include "pmu/pmu.h"

/* A field is the observable that is wrong. */
enum erratum_field {
	FIELD_COUNT = 1 << 0,
	FIELD_FROZEN_COUNT = 1 << 1,  /* events counted while the PMU is frozen */
	FIELD_COUNTER_VALUE = 1 << 2, /* a value read back from a counter */
	FIELD_SELECT_VALUE = 1 << 3,  /* a value read back from an event select */
	FIELD_MSR_VALUE = 1 << 4,     /* the value of any other register */
	FIELD_MSR_FAULT = 1 << 5,     /* whether an MSR access raises #GP */
	FIELD_STATUS = 1 << 6,
	FIELD_PMI = 1 << 7,
	FIELD_METRICS = 1 << 8,
	FIELD_IRPERF = 1 << 9,

	FIELD_PEBS_RECORDS = 1 << 10, /* the number of records */
	FIELD_PEBS_IP = 1 << 11,      /* the eventing IP */
	FIELD_PEBS_REGISTERS = 1 << 12,
	FIELD_PEBS_ADDRESS = 1 << 13,

	FIELD_LBR_TOP_ENTRY = 1 << 14,
	FIELD_LBR_ENTRIES = 1 << 15, /* the number of entries */
	FIELD_LBR_FROM = 1 << 16,
	FIELD_LBR_TO = 1 << 17,

	FIELD_IBS_NMI = 1 << 18,
	FIELD_IBS_OP_RATE = 1 << 19,
	FIELD_IBS_OP_SPREAD = 1 << 20,
	FIELD_IBS_OP_RIP = 1 << 21,
	FIELD_IBS_OP_KIND = 1 << 22, /* the load and store flags */
	FIELD_IBS_OP_CACHE = 1 << 23,
	FIELD_IBS_OP_TLB = 1 << 24,
	FIELD_IBS_MISS_LATENCY = 1 << 25,
	FIELD_IBS_RETIRE_LATENCY = 1 << 26,
	FIELD_IBS_DATA_SOURCE = 1 << 27,
	FIELD_IBS_BRANCH_TARGET = 1 << 28,
	FIELD_IBS_FETCH_RATE = 1 << 29,
	FIELD_IBS_FETCH_SPREAD = 1 << 30,
};

/* These fields exceed the range of an enumerator. */
#define FIELD_IBS_FETCH_ADDRESS BIT(31)
#define FIELD_IBS_FETCH_FLAGS	BIT(32)
#define FIELD_IBS_SAMPLE	BITS(32, 21) /* every field of a sample */

enum erratum_effect {
	EFFECT_EXCESS = 1 << 0,
	EFFECT_DEFICIT = 1 << 1,
	EFFECT_WRONG = 1 << 2, /* a wrong value, a stuck bit or a biased distribution */
	EFFECT_DEAD = 1 << 3,  /* in a row only: a deficit of any size, up to all events */
};

enum erratum_condition {
	/* The lookup derives these from the event select and the PMU. */
	WHEN_USER_ONLY = 1 << 0,
	WHEN_ONE_RING = 1 << 1,
	WHEN_INVERTED = 1 << 2,
	WHEN_ANY_THREAD = 1 << 3,
	WHEN_IMPRECISE_RETIRE = 1 << 4, /* anything but AMD's counter 2 with PREC_RET */
	WHEN_SMT = 1 << 5,

	/* The harness derives this from the CPU's topology. */
	WHEN_THREAD_1 = 1 << 6,

	/* The caller states these, which describe its stimulus. */
	WHEN_FAR_TRANSFER = 1 << 7,
	WHEN_RING_CHANGE = 1 << 8,
	WHEN_NOT_TAKEN_BRANCH = 1 << 9,
	WHEN_PEBS = 1 << 10,
	WHEN_SHORT_PERIOD = 1 << 11,
	WHEN_FREEZE_ON_PMI = 1 << 12,
	WHEN_LBR_FREEZE = 1 << 13,
	WHEN_DISABLED = 1 << 14, /* after a counter or its PEBS was disabled */
	WHEN_DISABLED_AT_OVERFLOW = 1 << 15,
	WHEN_BUFFER_FULL = 1 << 16,
	WHEN_SIMULTANEOUS_OVERFLOW = 1 << 17,
	WHEN_WRITE_NEAR_OVERFLOW = 1 << 18,
	WHEN_STATUS_PENDING = 1 << 19, /* LVTPC is unmasked while a status bit is set */
	WHEN_LVT_WRITE = 1 << 20,
	WHEN_SMI = 1 << 21,
	WHEN_IDLE = 1 << 22, /* a halt or another power transition */
	WHEN_TSX = 1 << 23,
	WHEN_BREAKPOINT = 1 << 24,
	WHEN_OWN_TRIGGER = 1 << 25, /* the row's `trigger`, which no general check produces */
};

/* This matches CPU models within one core generation, or within a `family` whose core is CORE_UNKNOWN. */
struct cpu_match {
	enum core core;
	u8 family;
	u8 first_model, last_model; /* both 0 for every model */
	bool needs_precise_retire;  /* cpu_info.has_precise_retire selects the CPUs, whatever their core */
	u16 steppings;		    /* a mask; 0 for all */
	u32 fixed_in_microcode;	    /* first microcode revision with the fix, or 0 */
};

/* A listing is one of the ids under which an erratum is published. */
struct erratum_listing {
	const char *vendor_id; /* "RPL055", or NULL if the vendor gave the defect no id */
	const struct cpu_match *cpus;
};

struct erratum_event {
	u16 code;
	u8 umask;
	bool has_any_umask;
};

/* These iterate over the arrays of a row, each of which ends with a zeroed element. */
#define for_each_listing(listing, erratum) \
	for (const struct erratum_listing *(listing) = (erratum)->listings; (listing)->cpus; (listing)++)
#define for_each_cpu_match(match, cpus) \
	for (const struct cpu_match *(match) = (cpus); (match)->core || (match)->family; (match)++)

/* As `max_percent`, this means that the vendor's text permits an error of any size. */
#define ANY_SIZE UINT16_MAX

struct erratum {
	const char *id; /* "amd_1292" */
	const char *symptom;
	const char *trigger;	/* describes WHEN_OWN_TRIGGER, or is NULL */
	const char *workaround; /* NULL if there is none */
	const char *source;	/* NULL for the vendor's errata documents */
	const char *test;	/* NULL unless a test other than "errata.<id>" reproduces it */
	const struct erratum_listing *listings;
	enum { ALL_CORES, P_CORES, E_CORES } core_type;

	const struct erratum_event *events; /* NULL for all */
	u64 counters;			    /* 0 for all */
	u64 fields;			    /* mask of FIELD_* */
	unsigned effects;		    /* mask of EFFECT_* */
	unsigned conditions;		    /* mask of WHEN_*, all of which must hold */

	/* If these three limits are 0, the size is undocumented, and an estimate applies. */
	u64 max_excess, max_deficit; /* for each trigger, or for each window if `is_sporadic` */
	u16 max_percent;

	bool is_sporadic;	 /* It overcounts only in a minority of the windows. */
	bool triggers_on_enable; /* It overcounts once per counter start, not per event. */
	bool is_avoided;	 /* Its `counters` are not used while its conditions hold. */
};

extern const struct erratum errata[ERRATUM_COUNT];

/* The table has all the PMU errata that the vendor lists for these CPUs. The array ends with NULL. */
extern const struct cpu_match *const documented_cpus[];

static inline bool erratum_has_core_type(const struct erratum *erratum, const struct cpu_info *cpu_info)
{
	return erratum->core_type != (core_is_atom(cpu_info) ? P_CORES : E_CORES);
}

enum erratum_match {
	ERRATUM_UNLISTED,	    /* not listed; the symptom is a failure */
	ERRATUM_FIXED_BY_MICROCODE, /* listed, but fixed by the loaded microcode; also a failure */
	/* listed for this core, and this model has no document; KNOWN with a warning */
	ERRATUM_SAME_GENERATION,
	ERRATUM_LISTED,
};

enum erratum_match erratum_match_cpu(enum erratum_id id, const struct cpu_info *cpu_info);

static inline bool erratum_is_listed(enum erratum_id id, const struct cpu_info *cpu_info)
{
	return erratum_match_cpu(id, cpu_info) == ERRATUM_LISTED;
}

/* Returns whether the CPU is permitted to show the symptom of erratum `id`. */
static inline bool erratum_applies(enum erratum_id id, const struct cpu_info *cpu_info)
{
	return erratum_match_cpu(id, cpu_info) >= ERRATUM_SAME_GENERATION;
}

/* Returns the vendor's id of erratum `id` for this CPU or else for its core, or NULL if there is none. */
const char *erratum_get_vendor_id(enum erratum_id id, const struct cpu_info *cpu_info);

/* Returns whether `erratum` concerns the event that `select` encodes. */
bool erratum_lists_event(const struct erratum *erratum, const struct pmu *pmu, u64 select);

/* A symptom describes how a check was missed. */
struct symptom {
	u64 field;
	enum erratum_effect effect;
	u64 counters;	     /* counters that show it, or 0 if it belongs to none */
	u64 select;	     /* their event select, or 0 */
	unsigned conditions; /* mask of WHEN_* */
	u64 error;	     /* size of the excess or deficit, or number of wrong records */
	u64 total;	     /* expected count, or number of records */
	u64 trigger_count;   /* occurrences of the conditions; 0 means 1 */
	const char *unit;    /* unit of `total`; NULL means "events" */
};

/* Returns the erratum of this CPU that explains `symptom` in event, direction, counter and size, or NULL. */
const struct erratum *erratum_explain(const struct pmu *pmu, const struct symptom *symptom);

/* Returns the erratum that overcounts `select` on `counter` in a minority of windows, or NULL. */
const struct erratum *erratum_find_sporadic_excess(const struct pmu *pmu, u64 select, unsigned counter);

/*
 * Returns an erratum that may affect one of `fields` if unknown code is measured with `select` on any of
 * `counters`, or NULL. An erratum that needs no particular code takes precedence.
 */
const struct erratum *erratum_find_for_event(const struct pmu *pmu, u64 select, u64 counters, u64 fields);

/* Returns the erratum that prevents some of `counters` from counting `select`, or NULL. */
const struct erratum *erratum_find_avoided(const struct pmu *pmu, u64 select, u64 counters);

/* Returns `counters` without those that an erratum prevents from counting `select`. */
u64 erratum_filter_counters(const struct pmu *pmu, u64 select, u64 counters);

/* Works like get_event_counters(), but omits the counters that cannot count `event` with `flags`. */
static inline u64 get_select_counters(const struct pmu *pmu, enum event_id event, u64 flags)
{
	return erratum_filter_counters(pmu, pmu->event[event].select | flags, get_event_counters(pmu, event));
}
