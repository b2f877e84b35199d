/*
 * A bound is a limit that a check or a measurement relies on. Its declaration names it and gives its kind and
 * basis, and the check supplies the numeric limits, which often depend on the number of samples.
 */
#pragma once

#include "lib/bits.h"

enum bound_kind {
	BOUND_DOCUMENTED, /* A vendor's document states the limit. */
	BOUND_DERIVED,	  /* The limit follows from documented behaviour, physics or statistics. */
	BOUND_ESTIMATED,  /* No source confirms the limit. */
};

struct bound {
	const char *name;
	enum bound_kind kind;

	/*
	 * An estimate is grossly missed above its maximum times this percentage, and below its minimum
	 * divided by it. The value is above 100, or NO_GROSS_LIMIT.
	 */
	unsigned gross_percent;
	const char *basis; /* the limit in words, and its source or reasoning */
};

/* This is the `gross_percent` of an estimate that sets a timeout or a retry policy instead of a check. */
#define NO_GROSS_LIMIT 0

/* The host command gets the registry from the linked image, so code that it shares adds no entries. */
#if __STDC_HOSTED__
#define DEFINE_BOUND(name, ...) const struct bound name##_bound = { #name, __VA_ARGS__ }
#else
#define DEFINE_BOUND(name, ...)                                                                          \
	const struct bound name##_bound = { #name, __VA_ARGS__ };                                        \
	static const struct bound *bound_entry_##name __attribute__((used, section("bound_registry"))) = \
		&name##_bound
#endif

/* Each macro defines the global `const struct bound NAME_bound`, so the linker rejects duplicates. */
#define DOCUMENTED_BOUND(name, basis)		    DEFINE_BOUND(name, BOUND_DOCUMENTED, 0, basis)
#define DERIVED_BOUND(name, basis)		    DEFINE_BOUND(name, BOUND_DERIVED, 0, basis)
#define ESTIMATED_BOUND(name, gross_percent, basis) DEFINE_BOUND(name, BOUND_ESTIMATED, gross_percent, basis)

static inline const char *bound_get_kind_name(enum bound_kind kind)
{
	return kind == BOUND_DOCUMENTED ? "documented" : kind == BOUND_DERIVED ? "derived" : "estimated";
}
