/* These register fields are identical on AMD and Intel. The model also uses these definitions. */
#pragma once

#include "lib/bits.h"

/* The microcode revision is in bits 31:0 on AMD, and in bits 63:32 on Intel (IA32_BIOS_SIGN_ID). */
#define MSR_PATCH_LEVEL 0x8b

/*
 * These are the fields of a general counter's control register: AMD's PERF_CTL or Intel's IA32_PERFEVTSELx.
 */
#define EVTSEL_EVENT BITS(7, 0)
#define EVTSEL_UMASK BITS(15, 8)
#define EVTSEL_USR   BIT(16)
#define EVTSEL_OS    BIT(17)
#define EVTSEL_EDGE  BIT(18)
#define EVTSEL_INT   BIT(20)
#define EVTSEL_EN    BIT(22)
#define EVTSEL_INV   BIT(23)
#define EVTSEL_CMASK BITS(31, 24)

#define MSR_DEBUGCTL		       0x1d9
#define DEBUGCTL_LBR		       BIT(0)
#define DEBUGCTL_BTF		       BIT(1)
#define DEBUGCTL_BTS		       BIT(7) /* Intel only */
#define DEBUGCTL_FREEZE_LBRS_ON_PMI    BIT(11)
#define DEBUGCTL_FREEZE_PERFMON_ON_PMI BIT(12)
#define DEBUGCTL_FREEZE_IN_SMM	       BIT(14) /* Intel only */
#define DEBUGCTL_FREEZE_BITS \
	(DEBUGCTL_FREEZE_LBRS_ON_PMI | DEBUGCTL_FREEZE_PERFMON_ON_PMI | DEBUGCTL_FREEZE_IN_SMM)

/* The LBR filter has a vendor-specific MSR address. A set bit suppresses that class of branches. */
#define LBR_SELECT_KERNEL	 BIT(0) /* branches that end in ring 0 */
#define LBR_SELECT_USER		 BIT(1) /* branches that end in rings 1 to 3 */
#define LBR_SELECT_JCC		 BIT(2)
#define LBR_SELECT_CALL_NEAR_REL BIT(3)
#define LBR_SELECT_CALL_NEAR_IND BIT(4)
#define LBR_SELECT_RET_NEAR	 BIT(5)
#define LBR_SELECT_JMP_NEAR_IND	 BIT(6)
#define LBR_SELECT_JMP_NEAR_REL	 BIT(7)
#define LBR_SELECT_FAR_BRANCH	 BIT(8)
#define LBR_SELECT_MASK		 BITS(8, 0)
