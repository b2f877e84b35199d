/* Declares the workloads in retire.asm. */
#pragma once

#include "measure/workload.h"

extern const struct workload retire_mix_workload, locked_add_workload, plain_add_workload,
	compare_branch_workload;
