/* The target is the code that an experiment measures: a built-in workload or the user's file. */
#pragma once

#include "harness/test.h"
#include "measure/multiplex.h"
#include "modes/experiment/experiment.h"

struct target {
	struct work work; /* must be first, because its callbacks cast it to struct target */
	struct workload file;
	u64 timeout_us;	     /* timeout of one call of the file's loop */
	bool used_exit_gate; /* the file executed INT 0x80 instead of returning */
};

/* Returns true and adds the reason to `error` if the workload file cannot be a flat binary. */
bool reject_workload_file(const struct boot_info *boot, struct text *error);

/* Maps the workload file and the pages that workloads walk. Call it once for all CPUs. */
void target_map(const struct boot_info *boot);

/* Allocates and initializes the data area, and sets up `target` to run the workload of `experiment`. */
void target_prepare(struct test *t, struct target *target, const struct experiment *experiment);

bool target_contains(const struct target *target, u64 address);

/*
 * Appends `address` as a symbol and offset, such as "rand_switch+0x4a". An address in the harness is
 * "pmutest+" and its address in build/pmutest.elf.
 */
void text_add_symbol(struct text *text, const struct target *target, u64 address);
