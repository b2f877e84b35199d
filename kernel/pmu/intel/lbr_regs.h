/* These are Intel's LBR registers (SDM vol. 3, "Last Branch, Interrupt, and Exception Recording"). */
#pragma once

#include "lib/bits.h"

/* The legacy stack is a ring buffer that DEBUGCTL enables. TOS is the index of the newest entry. */
#define MSR_LBR_SELECT	     0x1c8
#define MSR_LBR_TOS	     0x1c9
#define MSR_LBR_FROM(n)	     (0x680 + (n))
#define MSR_LBR_TO(n)	     (0x6c0 + (n))
#define MSR_LBR_INFO(n)	     (0xdc0 + (n))
#define MSR_LBR_CORE_FROM(n) (0x040 + (n)) /* Core 2, and Atoms before Goldmont */
#define MSR_LBR_CORE_TO(n)   (0x060 + (n))

#define LBR_SELECT_CALL_STACK BIT(9)

/* These are the values of PERF_CAP_LBR_FORMAT. */
enum lbr_format {
	LBR_FORMAT_32,
	LBR_FORMAT_LIP,
	LBR_FORMAT_EIP,
	LBR_FORMAT_EIP_FLAGS,	  /* LBR_FROM_MISPREDICT */
	LBR_FORMAT_EIP_FLAGS_TSX, /* all three LBR_FROM flags */
	LBR_FORMAT_INFO,
	LBR_FORMAT_CYCLES, /* LBR_FROM_MISPREDICT and LBR_TO_CYCLES */
	LBR_FORMAT_INFO_NO_TSX,
	LBR_FORMAT_ARCHITECTURAL = 0x3f,
};

#define LBR_FROM_ABORT	    BIT(61)
#define LBR_FROM_IN_TSX	    BIT(62)
#define LBR_FROM_MISPREDICT BIT(63)
#define LBR_TO_CYCLES	    BITS(63, 48)

#define LBR_INFO_CYCLES	      BITS(15, 0)
#define LBR_INFO_COUNTERS     BITS(39, 32) /* this and the next two: architectural LBR only */
#define LBR_INFO_TYPE	      BITS(59, 56)
#define LBR_INFO_CYCLES_VALID BIT(60)
#define LBR_INFO_MISPREDICT   BIT(63)

/* These are the values of LBR_INFO_TYPE. Every value from LBR_TYPE_OTHER up means "other branch". */
enum lbr_type {
	LBR_TYPE_COND,
	LBR_TYPE_NEAR_IND_JMP,
	LBR_TYPE_NEAR_REL_JMP,
	LBR_TYPE_NEAR_IND_CALL,
	LBR_TYPE_NEAR_REL_CALL,
	LBR_TYPE_NEAR_RET,
	LBR_TYPE_OTHER = 8,
};

/*
 * This leaf enumerates the architectural LBR. Bit n of ARCH_LBR_EAX_DEPTHS means that a depth of
 * ARCH_LBR_DEPTH_STEP * (n + 1) is supported.
 */
#define CPUID_ARCH_LBR		   0x1c
#define ARCH_LBR_EAX_DEPTHS	   BITS(7, 0)
#define ARCH_LBR_EAX_DEEP_C_RESET  BIT(30)
#define ARCH_LBR_EAX_LIP	   BIT(31)
#define ARCH_LBR_EBX_CPL_FILTER	   BIT(0)
#define ARCH_LBR_EBX_BRANCH_FILTER BIT(1)
#define ARCH_LBR_EBX_CALL_STACK	   BIT(2)
#define ARCH_LBR_ECX_MISPREDICT	   BIT(0)
#define ARCH_LBR_ECX_TYPE	   BIT(2)
#define ARCH_LBR_ECX_EVENT_LOGGING BITS(19, 16)
#define ARCH_LBR_DEPTH_STEP	   8

/* Entry 0 is the newest. A write to MSR_ARCH_LBR_DEPTH clears all entries. */
#define MSR_ARCH_LBR_DEPTH   0x14cf
#define MSR_ARCH_LBR_INFO(n) (0x1200 + (n))
#define MSR_ARCH_LBR_FROM(n) (0x1500 + (n))
#define MSR_ARCH_LBR_TO(n)   (0x1600 + (n))

/* In LBR_CTL a set bit enables recording, whereas in LBR_SELECT it suppresses it. */
#define MSR_ARCH_LBR_CTL      0x14ce
#define LBR_CTL_EN	      BIT(0)
#define LBR_CTL_OS	      BIT(1)
#define LBR_CTL_USR	      BIT(2)
#define LBR_CTL_CALL_STACK    BIT(3)
#define LBR_CTL_COND	      BIT(16)
#define LBR_CTL_NEAR_REL_JMP  BIT(17)
#define LBR_CTL_NEAR_IND_JMP  BIT(18)
#define LBR_CTL_NEAR_REL_CALL BIT(19)
#define LBR_CTL_NEAR_IND_CALL BIT(20)
#define LBR_CTL_NEAR_RET      BIT(21)
#define LBR_CTL_OTHER_BRANCH  BIT(22)
#define LBR_CTL_ALL_BRANCHES  BITS(22, 16)
