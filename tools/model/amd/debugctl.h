/* Gives other units access to AMD's DebugCtl register. */
#pragma once

#include "model/cpu.h"

/* Returns a pointer to the current value of DebugCtl. The lookup is slow, so cache the pointer. */
const u64 *amd_find_debugctl(const struct cpu *cpu);
