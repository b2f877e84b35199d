/* These are Intel's architectural PMU registers (SDM vol. 3, "Performance Monitoring", and vol. 4). */
#pragma once

#include "lib/bits.h"

/* These are feature bits of CPUID leaves 1 and 7. */
#define CPUID_1_ECX_DTES64	     BIT(2)
#define CPUID_1_ECX_PDCM	     BIT(15)
#define CPUID_1_EDX_DS		     BIT(21)
#define CPUID_7_EBX_HLE		     BIT(4)
#define CPUID_7_EBX_RTM		     BIT(11)
#define CPUID_7_EDX_RTM_ALWAYS_ABORT BIT(11)
#define CPUID_7_EDX_TSX_FORCE_ABORT  BIT(13)
#define CPUID_7_EDX_HYBRID	     BIT(15)
#define CPUID_7_EDX_ARCH_LBR	     BIT(19)
#define CPUID_7_1_EAX_PERFMON_EXT    BIT(8)

/* EBX has a bit set for each architectural event that is absent; ECX is a bitmap of fixed counters. */
#define CPUID_PERFMON			 0x0a
#define PERFMON_EAX_VERSION		 BITS(7, 0)
#define PERFMON_EAX_COUNTERS		 BITS(15, 8)
#define PERFMON_EAX_WIDTH		 BITS(23, 16)
#define PERFMON_EAX_EVENTS		 BITS(31, 24)
#define PERFMON_EDX_FIXED_COUNTERS	 BITS(4, 0)
#define PERFMON_EDX_FIXED_WIDTH		 BITS(12, 5)
#define PERFMON_EDX_ANYTHREAD_DEPRECATED BIT(15)

#define CPUID_HYBRID		0x1a
#define HYBRID_EAX_NATIVE_MODEL BITS(23, 0)
#define HYBRID_EAX_CORE_TYPE	BITS(31, 24)
#define CORE_TYPE_ATOM		0x20
#define CORE_TYPE_CORE		0x40

/* Subleaf 0 has a bitmap of the valid subleaves in EAX. */
#define CPUID_PERFMON_EXT      0x23
#define PERFMON_EXT_EBX_UMASK2 BIT(0)
#define PERFMON_EXT_EBX_EQ     BIT(1)
#define PERFMON_EXT_COUNTERS   1	  /* subleaf: bitmaps of general (EAX) and fixed (EBX) counters */
#define PERFMON_EXT_EAX_PEBS   BITS(5, 4) /* both subleaves of architectural PEBS exist */
#define PERFMON_EXT_EVENTS     3	  /* subleaf: a bit set in EAX for each event that is present */

/* Each architectural event has the value of its bit index in CPUID. */
enum intel_arch_event {
	ARCH_EVENT_CORE_CYCLES,
	ARCH_EVENT_INSTRUCTIONS,
	ARCH_EVENT_REFERENCE_CYCLES,
	ARCH_EVENT_LLC_REFERENCES,
	ARCH_EVENT_LLC_MISSES,
	ARCH_EVENT_BRANCHES,
	ARCH_EVENT_BRANCH_MISSES,
	ARCH_EVENT_SLOTS,
	ARCH_EVENT_BACKEND_BOUND,
	ARCH_EVENT_BAD_SPECULATION,
	ARCH_EVENT_FRONTEND_BOUND,
	ARCH_EVENT_RETIRING,
	ARCH_EVENT_LBR_INSERTS,
	ARCH_EVENT_COUNT
};

/* Each enumerator is the index of the fixed counter that counts the event. */
enum intel_fixed_counter {
	FIXED_INSTRUCTIONS,
	FIXED_CORE_CYCLES,
	FIXED_REFERENCE_CYCLES,
	FIXED_SLOTS,
	FIXED_BAD_SPECULATION,
	FIXED_FRONTEND_BOUND,
	FIXED_RETIRING,
	FIXED_COUNTER_COUNT
};

#define MSR_SMI_COUNT 0x34

#define MSR_TSX_FORCE_ABORT 0x10f
#define TFA_RTM_FORCE_ABORT BIT(0)
#define TFA_TSX_CPUID_CLEAR BIT(1)
#define TFA_SDV_ENABLE_RTM  BIT(2)

#define MSR_MISC_ENABLE		     0x1a0
#define MISC_ENABLE_FAST_STRINGS     BIT(0)
#define MISC_ENABLE_PERFMON	     BIT(7)
#define MISC_ENABLE_BTS_UNAVAILABLE  BIT(11)
#define MISC_ENABLE_PEBS_UNAVAILABLE BIT(12)

#define MSR_PERF_CAPABILITIES	0x345
#define PERF_CAP_LBR_FORMAT	BITS(5, 0)
#define PERF_CAP_PEBS_TRAP	BIT(6)
#define PERF_CAP_PEBS_ARCH_REGS BIT(7)
#define PERF_CAP_PEBS_FORMAT	BITS(11, 8)
#define PERF_CAP_SMM_FREEZE	BIT(12)
#define PERF_CAP_FULL_WIDTH	BIT(13)
#define PERF_CAP_PEBS_BASELINE	BIT(14)
#define PERF_CAP_METRICS	BIT(15)
#define PERF_CAP_PEBS_TIMING	BIT(17)

/* These are the general counters. A write to PMCn sign-extends bit 31; A_PMCn accepts the full width. */
#define MSR_PMC(n)	  (0x0c1 + (n))
#define MSR_PERFEVTSEL(n) (0x186 + (n))
#define MSR_A_PMC(n)	  (0x4c1 + (n))
#define LEGACY_COUNTERS	  8 /* counters that are guaranteed to have these three MSRs */

/* These PERFEVTSELn bits exist only on Intel. */
#define EVTSEL_PIN_CONTROL BIT(19)
#define EVTSEL_ANYTHREAD   BIT(21)
#define EVTSEL_IN_TX	   BIT(32)
#define EVTSEL_IN_TXCP	   BIT(33)
#define EVTSEL_ADAPTIVE	   BIT(34)
#define EVTSEL_LBR_LOG	   BIT(35)
#define EVTSEL_EQ	   BIT(36)
#define EVTSEL_UMASK2	   BITS(47, 40)

#define MSR_FIXED_CTR(n) (0x309 + (n))

/* In version 6, every counter is accessible through these MSRs. */
#define MSR_V6_STRIDE	     4
#define MSR_V6_PMC(n)	     (0x1900 + MSR_V6_STRIDE * (n))
#define MSR_V6_PERFEVTSEL(n) (0x1901 + MSR_V6_STRIDE * (n))
#define MSR_V6_FIXED_CTR(n)  (0x1980 + MSR_V6_STRIDE * (n))

/* These are the bits of fixed counter 0. FIXED_CTRL() shifts them to the field of counter n. */
#define MSR_FIXED_CTR_CTRL   0x38d
#define FIXED_CTRL_OS	     BIT(0)
#define FIXED_CTRL_USR	     BIT(1)
#define FIXED_CTRL_ANYTHREAD BIT(2)
#define FIXED_CTRL_PMI	     BIT(3)
#define FIXED_CTRL_ADAPTIVE  BIT(32)
#define FIXED_CTRL_ALL	     (BITS(3, 0) | FIXED_CTRL_ADAPTIVE)
#define FIXED_CTRL_STRIDE    4
#define FIXED_CTRL(n, bits)  ((u64)(bits) << (FIXED_CTRL_STRIDE * (n)))

/*
 * Each field is a fraction of the slots in fixed counter 3, in units of 1 / METRICS_WHOLE. The upper four
 * fields are top-down level 2.
 */
#define MSR_PERF_METRICS	  0x329
#define METRICS_RETIRING	  BITS(7, 0)
#define METRICS_BAD_SPECULATION	  BITS(15, 8)
#define METRICS_FRONTEND_BOUND	  BITS(23, 16)
#define METRICS_BACKEND_BOUND	  BITS(31, 24)
#define METRICS_HEAVY_OPERATIONS  BITS(39, 32)
#define METRICS_BRANCH_MISPREDICT BITS(47, 40)
#define METRICS_FETCH_LATENCY	  BITS(55, 48)
#define METRICS_MEMORY_BOUND	  BITS(63, 56)
#define METRICS_WHOLE		  0xff

#define MSR_PERF_GLOBAL_STATUS	     0x38e
#define MSR_PERF_GLOBAL_CTRL	     0x38f
#define MSR_PERF_GLOBAL_STATUS_RESET 0x390 /* GLOBAL_OVF_CTRL before version 4 */
#define MSR_PERF_GLOBAL_STATUS_SET   0x391
#define MSR_PERF_GLOBAL_INUSE	     0x392

/* The global registers and PEBS_ENABLE give each counter the same bit. */
#define GLOBAL_FIXED_SHIFT 32
#define GLOBAL_GENERAL_ALL BITS(31, 0)
#define GLOBAL_FIXED_ALL   BITS(47, 32)
#define GLOBAL_FIXED(n)	   BIT(GLOBAL_FIXED_SHIFT + (n))
#define GLOBAL_METRICS	   BIT(48)

#define GLOBAL_STATUS_TRACE_TOPA_PMI BIT(55)
#define GLOBAL_STATUS_LBR_FRZ	     BIT(58)
#define GLOBAL_STATUS_CTR_FRZ	     BIT(59)
#define GLOBAL_STATUS_ASCI	     BIT(60)
#define GLOBAL_STATUS_OVF_UNCORE     BIT(61)
#define GLOBAL_STATUS_OVF_BUFFER     BIT(62)
#define GLOBAL_STATUS_COND_CHGD	     BIT(63)

#define GLOBAL_INUSE_PMI BIT(63)

/* ECX for RDPMC is the counter index, plus one of these flags unless it is a general counter. */
#define RDPMC_METRICS BIT(29)
#define RDPMC_FIXED   BIT(30)
