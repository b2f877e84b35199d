/* These are AMD's core counters and related registers (APM vol. 2, 13.2; the PPRs of families 17h to 1Ah). */
#pragma once

#include "pmu/regs.h"

#define CPUID_AMD_FEATURES	      0x80000001
#define AMD_FEATURES_ECX_EXT_APIC     BIT(3)
#define AMD_FEATURES_ECX_IBS	      BIT(10)
#define AMD_FEATURES_ECX_PERFCTR_CORE BIT(23)

#define CPUID_AMD_CAPACITY	0x80000008
#define AMD_CAPACITY_EBX_IRPERF BIT(1)
#define AMD_CAPACITY_EBX_BRS	BIT(31)

#define CPUID_AMD_PERFMON	  0x80000022
#define AMD_PERFMON_EAX_V2	  BIT(0)
#define AMD_PERFMON_EAX_LBR_V2	  BIT(1)
#define AMD_PERFMON_EAX_FREEZE	  BIT(2)
#define AMD_PERFMON_EBX_COUNTERS  BITS(3, 0)
#define AMD_PERFMON_EBX_LBR_DEPTH BITS(9, 4)

#define AMD_LEGACY_COUNTERS 4
#define AMD_CORE_COUNTERS   6 /* with PERFCTR_CORE; PerfMonV2 enumerates the count */
#define AMD_COUNTER_WIDTH   48

/* Legacy counter n and core counter n are one register. */
#define MSR_AMD_LEGACY_PERF_CTL(n) (0xc0010000 + (n))
#define MSR_AMD_LEGACY_PERF_CTR(n) (0xc0010004 + (n))
#define MSR_AMD_PERF_CTL(n)	   (0xc0010200 + 2 * (n))
#define MSR_AMD_PERF_CTR(n)	   (0xc0010201 + 2 * (n))

/* These PERF_CTL fields are in addition to those of pmu/regs.h. */
#define AMD_EVTSEL_EVENT_HIGH	BITS(35, 32) /* bits 11:8 of the event */
#define AMD_EVTSEL_GUEST_ONLY	BIT(40)
#define AMD_EVTSEL_HOST_ONLY	BIT(41)
#define AMD_EVTSEL_EXACT_RETIRE BIT(43) /* PREC_RET, and the workaround for erratum 1292 */

#define AMD_EXACT_RETIRE_COUNTER 2     /* the only counter on which that bit works */
#define AMD_EVENT_MERGE		 0xfff /* merges an odd counter into the even counter below it */

/* These are the PerfMonV2 registers. Bit n of each corresponds to counter n. */
#define MSR_AMD_GLOBAL_STATUS		  0xc0000300
#define MSR_AMD_GLOBAL_CTL		  0xc0000301
#define MSR_AMD_GLOBAL_STATUS_CLR	  0xc0000302
#define MSR_AMD_GLOBAL_STATUS_SET	  0xc0000303
#define AMD_GLOBAL_STATUS_LBRS_FROZEN	  BIT(58)
#define AMD_GLOBAL_STATUS_COUNTERS_FROZEN BIT(59)

#define MSR_AMD_IRPERF 0xc00000e9

#define MSR_AMD_HWCR   0xc0010015
#define HWCR_IRPERF_EN BIT(30)

/* This bit is undocumented. Its meaning comes from the rr debugger. */
#define MSR_AMD_LS_CFG		 0xc0011020
#define LS_CFG_SPEC_LOCK_MAP_DIS BIT(54)

/* A read of I/O port base + n requests the C-state of action field n. */
#define MSR_AMD_CSTATE_BASE_ADDR 0xc0010073
#define CSTATE_BASE_ADDR_PORT	 BITS(15, 0)
#define CSTATE_PORTS		 8

#define MSR_AMD_CSTATE_CONFIG	     0xc0010296
#define CSTATE_CONFIG_CC6_EN(action) BIT(6 + 8 * (action))
#define CSTATE_ACTIONS		     3
