/*
 * This is the common interface to last branch records: AMD's LBRv2, and Intel's legacy and architectural LBR.
 *
 *	struct lbr lbr = { .kinds = BIT(LBR_RETURN), .rings = EVTSEL_USR };
 *
 *	lbr_arm(&lbr, pmu);
 *	window_append(&window, lbr.enable_msr, lbr.enable_value, lbr.disable_value);
 *	run_workload_in_window(&run, &window);
 *	lbr_read(&lbr, &stack);
 *
 * pmu_reset() disables the LBR.
 */
#pragma once

#include "pmu/pmu.h"

#define LBR_MAX_ENTRIES 64

/* The branch kinds are in the order of their bits in LBR_SELECT. */
enum lbr_kind {
	LBR_CONDITIONAL,
	LBR_RELATIVE_CALL,
	LBR_INDIRECT_CALL,
	LBR_RETURN,
	LBR_INDIRECT_JUMP,
	LBR_RELATIVE_JUMP,
	LBR_FAR,
	LBR_KINDS
};

#define LBR_ALL_KINDS BITS(LBR_KINDS - 1, 0)

struct lbr_features {
	unsigned depth;
	bool has_ring_filter, has_kind_filter;
	bool has_mispredict, has_branch_kind;
	bool has_call_stack;
	bool has_freeze;
};

struct lbr_record {
	enum lbr_state {
		LBR_EMPTY,
		LBR_RETIRED,
		LBR_WRONG_PATH,	  /* AMD only */
		LBR_NOT_A_BRANCH, /* AMD only: a spurious record that the hardware marks as such */
		/* Intel only: the newest entry of a frozen stack, dropped for erratum SKL186 */
		LBR_DUPLICATE,
		LBR_STATES
	} state;
	u64 from, to; /* on AMD, `from` may be the first instruction of a fused pair */
	bool mispredicted;
	enum lbr_kind kind;		/* valid with has_branch_kind */
	u64 raw_from, raw_to, raw_info; /* unmodified register values */
};

struct lbr_stack {
	unsigned entries[LBR_STATES]; /* number of entries in each state */
	enum lbr_state oldest_state;
	unsigned count;
	struct lbr_record records[LBR_MAX_ENTRIES]; /* the retired branches, the newest first */
};

struct lbr {
	/* The caller sets these filters. They take effect only if lbr_features reports support. */
	u64 kinds;	 /* a mask of enum lbr_kind */
	u64 rings;	 /* EVTSEL_USR, EVTSEL_OS or both */
	bool call_stack; /* a return removes its call; `kinds` must be the calls and returns */
	bool freeze;	 /* a PMI stops recording until lbr_unfreeze() */

	/* Writing `enable_value` or `disable_value` to `enable_msr` starts or stops recording. */
	u32 enable_msr;
	u64 enable_value, disable_value;

	/*
	 * This is the global status bit that indicates a freeze, or 0 if a freeze clears the enable bit
	 * instead.
	 */
	u64 frozen_status;

	const struct pmu *pmu;
	const struct lbr_driver *driver;
	struct lbr_features features;
	bool drops_duplicate_top;
};

struct lbr_driver {
	struct lbr_features (*get_features)(const struct pmu *pmu);

	/* Stops recording, programs the filters, and sets the fields from `enable_msr` to `frozen_status`. */
	void (*configure)(struct lbr *lbr);
	void (*clear)(const struct lbr *lbr);

	/* Returns the entry at index `age`, where 0 is the newest. */
	struct lbr_record (*read)(const struct lbr *lbr, unsigned age);
};

/* Returns the filters of `lbr` as a value for LBR_SELECT. */
u64 lbr_encode_select(const struct lbr *lbr);

/* Returns the capabilities of the LBR, which are all zero if `pmu` has none. */
struct lbr_features lbr_get_features(const struct pmu *pmu);

const char *lbr_get_kind_name(enum lbr_kind kind);

/* Programs the filters of `lbr` and clears its entries. Recording stays stopped. */
void lbr_arm(struct lbr *lbr, const struct pmu *pmu);

/*
 * Reads all entries into `stack`. The LBR must be stopped or frozen. On a CPU with erratum SKL186 and with
 * `lbr->freeze`, drops the newest record if it equals the next, which in a tight loop may drop a valid one.
 */
void lbr_read(const struct lbr *lbr, struct lbr_stack *stack);

static inline bool lbr_is_same_branch(const struct lbr_record *a, const struct lbr_record *b)
{
	return a->from == b->from && a->to == b->to;
}

bool lbr_is_frozen(const struct lbr *lbr);
void lbr_unfreeze(const struct lbr *lbr);

static inline void lbr_start(const struct lbr *lbr)
{
	wrmsr(lbr->enable_msr, lbr->enable_value);
}

static inline void lbr_stop(const struct lbr *lbr)
{
	wrmsr(lbr->enable_msr, lbr->disable_value);
}
