/* These are the registers of Branch Sampling (family 19h) and LBRv2. They share MSRs, and no CPU has both. */
#pragma once

#include "pmu/regs.h"

#define MSR_AMD_LBR_SELECT 0xc000010e

#define MSR_AMD_DBG_EXTN_CFG  0xc000010f
#define DBG_EXTN_CFG_BRSMEN   BIT(2)
#define DBG_EXTN_CFG_BRS_ONES BITS(4, 3) /* reserved; with BRS, always written as ones */
#define DBG_EXTN_CFG_VB	      BIT(5)	 /* the records are valid */
#define DBG_EXTN_CFG_LBRV2EN  BIT(6)
#define DBG_EXTN_CFG_MSROFF   BITS(19, 16) /* the next record to be written */
#define DBG_EXTN_CFG_PMC      BITS(26, 24) /* the counter whose overflow starts the recording */

/* Record 0 is the oldest under BRS and the newest under LBRv2. */
#define MSR_AMD_SAMP_BR_FROM(n) (0xc0010300 + 2 * (n))
#define MSR_AMD_SAMP_BR_TO(n)	(0xc0010301 + 2 * (n))

#define BRS_DEPTH  16
#define BRS_TO_IP  BITS(60, 0)
#define BRS_POISON UINT64_C(0xfffffffffffffffe) /* written by software to invalidate a TO register */

/* An address is in bits 56:0. The other bits below the flags are reserved, and may hold a sign extension. */
#define AMD_LBR_ADDRESS_WIDTH	57
#define AMD_LBR_FROM_IP		BITS(62, 0)
#define AMD_LBR_FROM_MISPREDICT BIT(63)
#define AMD_LBR_TO_IP		BITS(60, 0)
#define AMD_LBR_TO_RESERVED	BIT(61) /* set in the spurious records of erratum 1452 */
#define AMD_LBR_TO_SPEC		BIT(62)
#define AMD_LBR_TO_VALID	BIT(63)
