/* Provides MSR access helpers for the AMD units. */
#pragma once

#include "model/unit.h"

/* These access an MSR that has no side effects. They return UNHANDLED if `storage` is NULL. */
static inline enum access_result read_storage_msr(const u64 *storage, u64 *value)
{
	if (!storage)
		return UNHANDLED;
	*value = *storage;
	return HANDLED;
}

static inline enum access_result write_storage_msr(u64 *storage, u64 value)
{
	if (!storage)
		return UNHANDLED;
	*storage = value;
	return HANDLED;
}

/* Returns `bits` if `condition` is true, else 0. */
static inline u64 select_bits_if(bool condition, u64 bits)
{
	return condition ? bits : 0;
}

/*
 * Returns `value` masked with `valid_bits`, and reports misuse of register `name` if a reserved bit is set.
 */
static inline u64 mask_reserved_bits(const struct cpu *cpu, const char *name, u64 value, u64 valid_bits)
{
	if (value & ~valid_bits)
		report_misuse(cpu, "%s written with the reserved bits %#" G_GINT64_MODIFIER "x", name,
			      value & ~valid_bits);
	return value & valid_bits;
}
