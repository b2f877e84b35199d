/*
 * Lists the image's tables and checks options against them. The host command compiles this code too, so its
 * lists and error messages are identical to the image's.
 */
#pragma once

#include "lib/options.h"
#include "pmu/cpu_info.h"

/* Receives one row of a table, with tabs between its columns. */
typedef void catalog_row_callback(const char *line);

/*
 * Calls `on_row` for the header and then for each row of `table_name`, which is "tests", "events",
 * "workloads" or "errata".
 */
void catalog_list_rows(const char *table_name, catalog_row_callback *on_row);

/* Lists the errata that apply to any of `cpu_count` `cpus`, or all errata if `cpus` is NULL. */
void catalog_list_errata(const struct cpu_info *cpus, size_t cpu_count, catalog_row_callback *on_row);

/*
 * Returns false and writes the cause to `error` if `options` are invalid on every machine, as a pattern that
 * matches no test is.
 */
bool catalog_check_options(const struct options *options, struct text *error);
