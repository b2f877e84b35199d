/* Writes the log's header, which describes the build, the options, the machine and each CPU group. */
#pragma once

#include "harness/runner.h"

/* Returns "hardware", "hypervisor" or "model". The name is only logged; no verdict depends on it. */
const char *get_platform_name(void);

bool is_same_cpu_group(const struct pmu *a, const struct pmu *b);

void describe_machine(const struct boot_info *boot, const struct runner *runner);
