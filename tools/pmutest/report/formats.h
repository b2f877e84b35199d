/* Each function writes a report on the validated `logs` to standard output. */
#pragma once

#include "describe.h"

void write_text_report(const GPtrArray *logs);
void write_json_report(const GPtrArray *logs);
void write_junit_report(const GPtrArray *logs);
void write_html_report(const GPtrArray *logs);

/* Writes `out` to standard output and empties it, so that a report is never held in memory in full. */
void flush_report(GString *out);
