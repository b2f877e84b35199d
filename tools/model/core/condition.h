/* Evaluates the condition of a conditional branch. */
#pragma once

#include "model/guest.h"

/* This is the condition of LOOP. The values 0 to 15 are the condition codes of Jcc. */
#define CONDITION_RCX_NOT_ZERO 16

/* Returns whether a branch with `condition` was taken. `rflags` and `rcx` are the values after the branch. */
static inline bool is_condition_true(unsigned condition, u64 rflags, u64 rcx)
{
	const bool carry = rflags & RFLAGS_CF, parity = rflags & RFLAGS_PF, zero = rflags & RFLAGS_ZF;
	const bool sign = rflags & RFLAGS_SF, overflow = rflags & RFLAGS_OF, less = sign != overflow;
	const bool even_conditions[] = { overflow, carry,  zero, carry || zero,
					 sign,	   parity, less, less || zero };

	if (condition == CONDITION_RCX_NOT_ZERO)
		return rcx != 0;
	return even_conditions[condition / 2] != condition % 2;
}
