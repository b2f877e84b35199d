/* Provides the definitions that Linux's register headers need, and helper macros for the table. */
#include <stddef.h>

typedef unsigned long long u64, __u64;

#define BIT(n)		       (1ULL << (n))
#define BIT_ULL(n)	       BIT(n)
#define GENMASK_ULL(high, low) ((~0ULL >> (63 - (high))) & (~0ULL << (low)))
#define __aligned(bytes)

/* Evaluates to the mask of bit field `member` in the first 64-bit word of `type`. */
#define FIELD(type, member)            \
	({                             \
		union {                \
			u64 words[8];  \
			type fields;   \
		} value = { 0 };       \
		value.fields.member--; \
		value.words[0];        \
	})

#define FEATURE(name) BIT(X86_FEATURE_##name % 32)
#define METRIC(name)  (0xffULL << 8 * (INTEL_PMC_IDX_TD_##name - INTEL_PMC_IDX_METRIC_BASE))
