/* Builds the CPUID leaves that describe the model's caches and TLBs. */
#pragma once

#include "model/cpu.h"

struct cpuid get_cache_parameters_leaf(const struct cpu *cpu, u32 subleaf);
struct cpuid get_l1_sizes_leaf(const struct cpu *cpu);
struct cpuid get_l2_l3_sizes_leaf(const struct cpu *cpu);
