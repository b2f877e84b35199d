/* A CPU has the AMD errata that are listed for its model, and any that an injected fault adds. */
#pragma once

#include "model/registry.h"

#define MAX_MODEL_RANGES 4

struct erratum {
	const struct injection *fault;
	struct {
		unsigned family, first_model, last_model;
		unsigned fixed_stepping; /* first stepping without the erratum, or 0 if there is none */
	} models[MAX_MODEL_RANGES];
};

/*
 * Defines erratum_NUMBER for the CPU models given as { family, first model, last model, fixed stepping }, and
 * the fault erratum-NUMBER, which injects it into any other model. `profile` names an unaffected profile.
 */
#define ERRATUM(number, profile, summary, ...)                                        \
	FAULT(fault_##number, "erratum-" #number, profile, summary);                  \
	const struct erratum erratum_##number = { &fault_##number, { __VA_ARGS__ } }; \
	REQUIRE(!is_erratum_listed(cpu, &erratum_##number),                           \
		"a CPU model that does not have erratum " #number " already", &fault_##number)

/* Defines erratum_NUMBER with no fault, for an erratum whose symptom no test checks. */
#define ERRATUM_WITHOUT_FAULT(number, ...) const struct erratum erratum_##number = { NULL, { __VA_ARGS__ } }

/* clang-format off */
#define FAMILY_10H { 0x10, 0x00, 0xff, 0 }
#define BARCELONA { 0x10, 0x02, 0x02, 0 } /* revision B */
#define LLANO { 0x12, 0x00, 0x0f, 0 }
#define BOBCAT { 0x14, 0x00, 0x0f, 0 }
#define BULLDOZER_B2 { 0x15, 0x01, 0x01, 0 }
#define BULLDOZER { 0x15, 0x00, 0x1f, 0 } /* and Piledriver */
#define JAGUAR { 0x16, 0x00, 0x0f, 0 }, { 0x16, 0x30, 0x3f, 0 } /* and Puma */
#define ZEPPELIN { 0x17, 0x00, 0x0f, 0 } /* and Pinnacle Ridge */
#define ROME { 0x17, 0x30, 0x3f, 0 }
#define MILAN { 0x19, 0x00, 0x0f, 0 }
/* clang-format on */

bool is_erratum_listed(const struct cpu *cpu, const struct erratum *erratum);
bool has_erratum(const struct cpu *cpu, const struct erratum *erratum);

/*
 * Returns true if a PMI may set reserved GlobalStatus bits, an unnumbered Zen 4 erratum fixed by microcode.
 */
bool has_reserved_status_erratum(const struct cpu *cpu);

/* Returns true for a Zen core of any generation that is not running under a hypervisor. */
bool is_bare_zen(const struct cpu *cpu);

bool is_zen3(const struct cpu *cpu);

/* Returns true if CPUID advertises PREC_RET, bit 43 of the event selector of counter 2. */
bool has_prec_ret(struct cpu *cpu);
