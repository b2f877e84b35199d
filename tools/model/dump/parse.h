/* Parses the output of `cpuid -r` and AIDA64's CPUID dumps. It does not depend on the model. */
#pragma once

#include <glib.h>

#include "lib/bits.h"

/* A dump of 2,048 CPUs with 300 leaves each is under 50 MiB. */
#define DUMP_MAX_BYTES (64 * MIB)
#define DUMP_MAX_CPUS  8192

#define DUMP_ERROR g_quark_from_static_string("cpuid-dump")

struct dump_leaf {
	u32 leaf, subleaf;
	u32 eax, ebx, ecx, edx;
};

struct dump_cpu {
	unsigned number; /* CPU number from the heading */
	GArray *leaves;	 /* sorted array of unique struct dump_leaf */
};

/*
 * Both return a non-empty array of struct dump_cpu * for the CPUs that have leaves, or NULL with `error` set.
 */
GPtrArray *dump_parse(const char *text, size_t length, GError **error);
GPtrArray *dump_read(const char *path, GError **error);

/* Returns the entry for `leaf` and `subleaf`, or NULL if the dump omits it. */
const struct dump_leaf *dump_find_leaf(const struct dump_cpu *cpu, u32 leaf, u32 subleaf);
