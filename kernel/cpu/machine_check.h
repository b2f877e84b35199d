/*
 * The machine-check handler records and clears the MCA banks, then resumes the interrupted code if it is
 * restartable. Otherwise the #MC is delivered to the innermost trap_catch(), like any exception.
 */
#pragma once

#include "lib/format.h"

#define MACHINE_CHECK_TEXT_SIZE 256

/* Returns the number of #MC exceptions taken so far, summed over all CPUs. */
unsigned machine_check_get_count(void);

/*
 * Removes one record from the queues, and appends its description to `text`. Returns false if all queues are
 * empty. Only the boot CPU calls it.
 */
bool machine_check_pop_record(struct text *text);
