/* Decodes the hexadecimal register values of a `failed` line. It accesses no hardware. */
#pragma once

#include "lib/format.h"
#include "pmu/cpu_info.h"

/*
 * Appends the keys that decode the failure `fields` of a CPU of `architecture`: the name of each MSR, the
 * fields of `select` and of a written value, and the bits in which `observed` differs from `expected`.
 */
void text_add_decoded_registers(struct text *text, const char *fields, enum architecture architecture);
