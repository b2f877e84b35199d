/* Writes the lines of the log, in the format of lib/log_format.h. Only the boot CPU may call these. */
#pragma once

#include "boot_info.h"
#include "lib/log_format.h"

void log_open(const struct boot_info *boot);

/* Starts a line and returns its buffer. The caller may append to it, and must then call log_end(). */
struct text *log_begin(const char *format, ...) PRINTF(1, 2);
void log_end(void);

#define log_line(...) (log_begin(__VA_ARGS__), log_end())

/* Writes a `warning` line. The field for `test` or `cpus` is omitted if that argument is NULL. */
void log_warning(const char *test, const struct cpuset *cpus, const char *text);

/*
 * Appends a field such as " cpus=0-3". A list that exceeds CPU_LIST_LIMIT bytes is truncated and followed by
 * a `cpu_count` field.
 */
void text_add_cpus(struct text *text, const struct cpuset *cpus);

/* Writes the unsaved lines to the log file on the boot volume, so that they survive a hang. */
void log_save(void);

/* Returns the CRC-32 of all lines written so far, excluding their line terminators. */
u32 log_get_crc(void);
