#pragma once

#include "boot_info.h"
/*
 * Runs the selected tests and prints the log. The caller has started all CPUs and initialized the consoles.
 */
void run_selected_tests(const struct boot_info *info);
