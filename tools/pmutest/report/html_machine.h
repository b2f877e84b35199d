#pragma once

#include "fleet.h"

/* Appends the report on one machine, as a <details> element whose id is `m` and the member's number. */
void append_machine(GString *out, const struct member *member, bool is_open);

void append_verdict_badge(GString *out, enum log_verdict verdict);

/* Appends a badge if `log` is from the model or a hypervisor. */
void append_platform_badge(GString *out, const struct log *log);

/* Appends a paragraph with the diagnosis of `log`, if it has one. */
void append_diagnosis(GString *out, const struct log *log);
