/* A CPU has the Intel errata that are listed for its model, and any that an injected fault adds. */
#pragma once

#include "model/intel/pmu_info.h"

/* These are the family 6 models that each of Intel's specification updates covers. */
#define MEROM	     0x0f
#define NEHALEM	     0x1a
#define WESTMERE     0x25
#define SANDY_BRIDGE 0x2a
#define IVY_BRIDGE   0x3a
#define HASWELL	     0x3c, 0x45, 0x46
#define BROADWELL_U  0x3d
#define BROADWELL_H  0x47
#define BROADWELL    BROADWELL_U, BROADWELL_H
#define SKYLAKE	     0x4e, 0x5e
#define KABY_LAKE    0x8e, 0x9e, 0xa5, 0xa6	  /* to Comet Lake */
#define ALDER_LAKE   0x97, 0x9a, 0xb7, 0xba, 0xbf /* and Raptor Lake */
#define METEOR_LAKE  0xaa, 0xac
#define ARROW_LAKE   0xb5, 0xc5, 0xc6

/* The errata of these models are known from Intel's event lists and from users' reports. */
#define HASWELL_XEON   0x3f
#define BROADWELL_XEON 0x4f, 0x56
#define SIERRA_FOREST  0xaf

struct intel_erratum {
	const char *name; /* one of its ids, which selects its seeded choices */
	const u8 *models;
	u64 cores; /* affected generations of a hybrid model, or 0 for all */
	const struct injection *fault;
	enum { ERRATUM_UNDETERMINED, ERRATUM_INACTIVE, ERRATUM_ACTIVE } cached_state[MAX_CPUS];
};

/* Defines the erratum `id`. The arguments are the initialisers of `models` and any later fields. */
#define INTEL_ERRATUM(id, ...) static struct intel_erratum id = { #id, .models = __VA_ARGS__ }

/*
 * Also defines the fault erratum-ID, which injects the erratum into any other CPU model. `profile` names an
 * unaffected profile.
 */
#define INJECTABLE_ERRATUM(id, profile, summary, ...)        \
	FAULT(id##_fault, "erratum-" #id, profile, summary); \
	INTEL_ERRATUM(id, __VA_ARGS__, .fault = &id##_fault)

/* Returns true if `erratum` occurs on `cpu` in this run. */
bool has_intel_erratum(const struct cpu *cpu, struct intel_erratum *erratum);

/*
 * Returns the seed's value for a rate or size that Intel does not document, from `max_value` / 8 to
 * `max_value`. Seed 1 and an injected fault select `max_value`.
 */
u64 get_erratum_magnitude(const struct cpu *cpu, const struct intel_erratum *erratum, u64 max_value);

/* Returns true if `cpu` has `erratum` and it triggers now, at a rate of at most one in `min_interval`. */
bool should_trigger_erratum(struct cpu *cpu, struct intel_erratum *erratum, u64 min_interval);

#define MSR_BIOS_UPDT_TRIG 0x79

#define PPM 1000000
