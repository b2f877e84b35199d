/* CC6 is the idle state in which a core saves its registers and is powered off. */
#pragma once

#include "model/amd/errata.h"

/*
 * These return whether the current halt reached CC6, and whether `erratum` triggers on this halt. Call them
 * from a `halt` or `wake` hook.
 */
bool has_reached_cc6(struct cpu *cpu);
bool erratum_triggers_in_cc6(struct cpu *cpu, const struct erratum *erratum);
