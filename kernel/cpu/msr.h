/*
 * These MSR accessors return false instead of raising #GP. A failed read stores 0 in *value. NMI handlers
 * must not call them, because the IRET that ends the #GP handler would unblock NMIs.
 */
#pragma once

#include "cpu/x86.h"

bool rdmsr_safe(u32 msr, u64 *value);
bool wrmsr_safe(u32 msr, u64 value);
