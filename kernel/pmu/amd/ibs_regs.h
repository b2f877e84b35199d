/* These are the Instruction-Based Sampling registers (APM vol. 2, 13.3; the PPRs of families 17h to 1Ah). */
#pragma once

#include "lib/bits.h"

#define CPUID_IBS	       0x8000001b /* EAX */
#define IBS_CAP_VALID	       BIT(0)
#define IBS_CAP_FETCH	       BIT(1)
#define IBS_CAP_OP	       BIT(2)
#define IBS_CAP_RDWR_OP_CNT    BIT(3)
#define IBS_CAP_OP_CNT	       BIT(4)
#define IBS_CAP_BRN_TRGT       BIT(5)
#define IBS_CAP_OP_CNT_EXT     BIT(6)
#define IBS_CAP_RIP_INVALID    BIT(7)
#define IBS_CAP_OP_BRN_FUSE    BIT(8)
#define IBS_CAP_FETCH_CTL_EXTD BIT(9)
#define IBS_CAP_OP_DATA4       BIT(10)
#define IBS_CAP_ZEN4	       BIT(11) /* L3MissOnly, the wider DataSrc, op cache and L3 misses of a fetch */
#define IBS_CAP_LD_LAT	       BIT(12)
#define IBS_CAP_DTLB_PAGE_SIZE BIT(19)

/* These capabilities are assumed if IBS_CAP_VALID is clear. */
#define IBS_CAPS_DEFAULT (IBS_CAP_VALID | IBS_CAP_FETCH | IBS_CAP_OP)

/* The MaxCnt fields and the fetch count omit the low four bits of the value. */
#define IBS_PERIOD_STEP	      16
#define IBS_FETCH_MIN_PERIOD  0x10
#define IBS_OP_MIN_PERIOD     0x90
#define IBS_MAX_PERIOD	      0xffff0
#define IBS_OP_MAX_PERIOD_EXT 0x7fffff0

#define MSR_IBS_FETCH_CTL	 0xc0011030
#define IBS_FETCH_MAX_CNT	 BITS(15, 0)
#define IBS_FETCH_CNT		 BITS(31, 16)
#define IBS_FETCH_LAT		 BITS(47, 32)
#define IBS_FETCH_EN		 BIT(48)
#define IBS_FETCH_VAL		 BIT(49)
#define IBS_FETCH_COMP		 BIT(50)
#define IBS_FETCH_IC_MISS	 BIT(51)
#define IBS_FETCH_PHY_ADDR_VALID BIT(52)
#define IBS_FETCH_L1_TLB_PG_SZ	 BITS(54, 53)
#define IBS_FETCH_L1_TLB_MISS	 BIT(55)
#define IBS_FETCH_L2_TLB_MISS	 BIT(56)
#define IBS_FETCH_RAND_EN	 BIT(57)
#define IBS_FETCH_L2_MISS	 BIT(58)
#define IBS_FETCH_L3_MISS_ONLY	 BIT(59)
#define IBS_FETCH_OC_MISS	 BIT(60)
#define IBS_FETCH_L3_MISS	 BIT(61)

#define MSR_IBS_FETCH_LIN_ADDR	0xc0011031
#define MSR_IBS_FETCH_PHYS_ADDR 0xc0011032

#define MSR_IBS_OP_CTL	    0xc0011033
#define IBS_OP_MAX_CNT	    BITS(15, 0)
#define IBS_OP_L3_MISS_ONLY BIT(16)
#define IBS_OP_EN	    BIT(17)
#define IBS_OP_VAL	    BIT(18)
#define IBS_OP_CNT_CTL	    BIT(19)	 /* count dispatched ops, not cycles */
#define IBS_OP_MAX_CNT_EXT  BITS(26, 20) /* bits 26:20 of the period, unshifted */
#define IBS_OP_CUR_CNT	    BITS(58, 32)
#define IBS_OP_CUR_CNT_RAND BITS(38, 32) /* bits that hardware randomizes when it tags an op */
#define IBS_OP_CUR_CNT_EXT  BITS(58, 52)
#define IBS_OP_LD_LAT_THRSH BITS(62, 59) /* reports only latencies above (n + 1) * IBS_LD_LAT_STEP */
#define IBS_OP_LD_LAT_EN    BIT(63)

#define IBS_LD_LAT_STEP 128

#define MSR_IBS_OP_RIP 0xc0011034

#define MSR_IBS_OP_DATA	       0xc0011035
#define IBS_OP_COMP_TO_RET_CTR BITS(15, 0)
#define IBS_OP_TAG_TO_RET_CTR  BITS(31, 16)
#define IBS_OP_RETURN	       BIT(34)
#define IBS_OP_BRN_TAKEN       BIT(35)
#define IBS_OP_BRN_MISP	       BIT(36)
#define IBS_OP_BRN_RET	       BIT(37)
#define IBS_OP_RIP_INVALID     BIT(38)
#define IBS_OP_BRN_FUSE	       BIT(39)
#define IBS_OP_MICROCODE       BIT(40)

#define MSR_IBS_OP_DATA2 0xc0011036
#define IBS_DATA_SRC_LO	 BITS(2, 0)
#define IBS_CACHE_HIT_ST BIT(5)
#define IBS_DATA_SRC_HI	 BITS(7, 6) /* with IBS_CAP_ZEN4 */

enum ibs_data_src {
	IBS_SRC_NONE = 0,
	IBS_SRC_LOCAL_CACHE = 2,
	IBS_SRC_DRAM = 3,
	IBS_SRC_REMOTE_CACHE = 4,
	IBS_SRC_IO = 7,
	/* With IBS_CAP_ZEN4, these replace the two cache sources. */
	IBS_SRC_EXT_LOCAL_CCX = 1,
	IBS_SRC_EXT_NEAR_CCX = 2,
	IBS_SRC_EXT_FAR_CCX = 5,
	IBS_SRC_EXT_PMEM = 6,
	IBS_SRC_EXT_MEMORY = 8,
	IBS_SRC_EXT_PEER_AGENT = 12,
};

#define MSR_IBS_OP_DATA3	     0xc0011037
#define IBS_LD_OP		     BIT(0)
#define IBS_ST_OP		     BIT(1)
#define IBS_DC_L1_TLB_MISS	     BIT(2)
#define IBS_DC_L2_TLB_MISS	     BIT(3)
#define IBS_DC_L1_TLB_HIT_2M	     BIT(4)
#define IBS_DC_L1_TLB_HIT_1G	     BIT(5)
#define IBS_DC_PAGE_SIZE	     BITS(5, 4) /* replaces the four hit bits with IBS_CAP_DTLB_PAGE_SIZE */
#define IBS_DC_L2_TLB_HIT_2M	     BIT(6)
#define IBS_DC_MISS		     BIT(7)
#define IBS_DC_MIS_ACC		     BIT(8)
#define IBS_DC_UC_MEM_ACC	     BIT(14)
#define IBS_DC_LOCKED_OP	     BIT(15)
#define IBS_DC_MISS_NO_MAB_ALLOC     BIT(16)
#define IBS_DC_LIN_ADDR_VALID	     BIT(17)
#define IBS_DC_PHY_ADDR_VALID	     BIT(18)
#define IBS_DC_L2_TLB_HIT_1G	     BIT(19)
#define IBS_L2_MISS		     BIT(20)
#define IBS_SW_PF		     BIT(21)
#define IBS_OP_MEM_WIDTH	     BITS(25, 22) /* 2^(n - 1) bytes */
#define IBS_OP_DC_MISS_OPEN_MEM_REQS BITS(31, 26)
#define IBS_DC_MISS_LAT		     BITS(47, 32)
#define IBS_TLB_REFILL_LAT	     BITS(63, 48)

/* These are the values of IBS_FETCH_L1_TLB_PG_SZ and IBS_DC_PAGE_SIZE. */
enum ibs_page_size { IBS_PAGE_4K, IBS_PAGE_2M, IBS_PAGE_1G };
#define IBS_FETCH_PAGE_COALESCED 3 /* 4 KiB pages that share a TLB entry */

/* These are the values of IBS_FETCH_L1_TLB_PG_SZ on CPUs with erratum 1347. */
enum ibs_page_size_1347 { IBS_1347_PAGE_4K, IBS_1347_PAGE_16K, IBS_1347_PAGE_2M, IBS_1347_PAGE_1G };

#define MSR_IBS_DC_LIN_ADDR  0xc0011038
#define MSR_IBS_DC_PHYS_ADDR 0xc0011039

#define MSR_IBS_CTL	       0xc001103a
#define IBS_CTL_LVT_OFFSET     BITS(3, 0)
#define IBS_CTL_LVT_OFFSET_VAL BIT(8)

#define MSR_IBS_BR_TARGET 0xc001103b

#define MSR_IBS_FETCH_EXTD_CTL 0xc001103c
#define IBS_ITLB_REFILL_LAT    BITS(15, 0)

#define MSR_IBS_OP_DATA4 0xc001103d
