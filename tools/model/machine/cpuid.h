/* Defines the CPUID leaves that the engine uses. */
#pragma once

#include "model/cpu.h"

#define LEAF_VENDOR		 0x0
#define LEAF_FEATURES		 0x1
#define LEAF_DESCRIPTORS	 0x2
#define LEAF_CACHES		 0x4
#define LEAF_POWER		 0x6
#define LEAF_STRUCTURED_FEATURES 0x7
#define LEAF_TOPOLOGY		 0xb
#define LEAF_XSAVE		 0xd
#define LEAF_TSC		 0x15
#define LEAF_FREQUENCY		 0x16
#define LEAF_ARCH_LBR		 0x1c
#define LEAF_TOPOLOGY_V2	 0x1f
#define LEAF_HYPERVISOR		 0x40000000
#define LEAF_EXTENDED		 0x80000000
#define LEAF_BRAND		 0x80000002
#define LEAF_L1			 0x80000005
#define LEAF_L2_L3		 0x80000006
#define LEAF_IBS		 0x8000001b
#define LEAF_AMD_CACHES		 0x8000001d
#define LEAF_AMD_FEATURES_2	 0x80000021
#define LEAF_AMD_TOPOLOGY	 0x8000001e

#define FEATURES_2_EAX_PREC_RET BIT(12) /* PreciseRetirePmc2Manual */
#define FEATURES_ECX_X2APIC	BIT(21)

/* Sets the CPU's vendor, family, model and stepping from the leaves of its core type. */
void cpuid_identify_cpu(struct cpu *cpu);
