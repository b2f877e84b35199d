/*
 * These helpers freeze the LBR with a counter's interrupt inside the branch sequence, and examine the stack.
 */
#pragma once

#include "suites/lbr/recorder.h"

struct freeze_trial {
	struct test *t;
	unsigned counter;
	bool freeze_enabled;

	/* The remaining fields are results. */
	struct lbr lbr;
	u64 nmi_rip;
	bool frozen;
	struct lbr_stack at_nmi, later, after_unfreeze;
	struct path path;
};

const char *require_lbr_freeze(const struct pmu *pmu);

/* Executes near branches in rings 0 and 3, far transfers and an NMI. */
void execute_branches(const struct test *t);

/* Repeats `trial` until a run is clean. Returns false if the test is inconclusive. */
bool run_freeze_trial(struct freeze_trial *trial);
/*
 * Lets `trial->counter` overflow without an interrupt and with the freeze enabled. Returns whether the LBR
 * froze.
 */
bool freezes_without_interrupt(struct freeze_trial *trial);
/*
 * Returns whether the newest entry of the frozen `stack` repeated the next. The branch sequence never does.
 */
bool has_duplicate_top(const struct lbr_stack *stack);
/*
 * Returns whether the newest entry of the frozen `stack` has a target in the branch sequence, but another
 * source.
 */
bool has_wrong_top_source(const struct lbr_stack *stack);

/* Checks that `trial->at_nmi` holds consecutive branches of the sequence. */
bool expect_frozen_path(struct test *t, struct freeze_trial *trial);
