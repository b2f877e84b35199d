/* Intercepts the instructions that the model emulates, or must observe before QEMU executes them. */
#pragma once

#include "model/core/decode.h"

bool is_intercepted(const struct insn *insn, bool counted);

/*
 * QEMU calls on_intercept() with the value that intercept_make_data() built for the instruction at `position`
 * in its block.
 */
void on_intercept(unsigned index, void *data);
void *intercept_make_data(const struct insn *insn, unsigned position);
