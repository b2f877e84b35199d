/*
 * This is the API for declaring a test and reporting its results.
 *
 * A test runs on all selected CPUs at once, each with its own `struct test` and a freshly reset PMU. It never
 * prints. Its outcome is the most severe one that it reported. It passes only if it made a check or, with
 * `measurement_only`, recorded a metric. The harness cleans up after it, also after an exception.
 */
#pragma once

#include "boot_info.h"
#include "harness/bound.h"
#include "harness/heap.h"
#include "lib/log_format.h"
#include "pmu/errata.h"
#include "pmu/pmu.h"

struct test {
	const struct test_case *test_case;
	const struct boot_info *boot;
	const struct options *options;
	struct cpu *cpu;
	struct pmu *pmu;
	u64 round; /* 1-based round number */

	/*
	 * The test may point this at data for its callbacks, or for other CPUs to access after
	 * sync_with_cpu().
	 */
	void *peer_data;

	/* The remaining fields are private to the harness. */
	struct test_result *result;
	struct shared_result *shared;
	struct test_heap heap;
	void *skip_target[5]; /* __builtin_setjmp() buffer for skip_test() */
	u64 random_state;
	u64 started_us;
	unsigned attempt; /* 1-based attempt number within the round */
	volatile u64 barrier_count;
	volatile bool running;
};

struct test_case {
	const char *name; /* suite.test */
	const char *claim;
	void (*run)(struct test *t);
	const char *file;
	unsigned line;

	/* Returns NULL if the test applies to `pmu`, or else the skip reason, which starts with "needs". */
	const char *(*requirement)(const struct pmu *pmu);

	/* This optional function returns true, and fills `reason`, if the options are invalid for `pmu`. */
	bool (*rejects_options)(const struct boot_info *boot, const struct pmu *pmu, struct text *reason);

	const char *source;    /* document and section that specify the claim */
	void (*prepare)(void); /* This optional function runs on the boot CPU before the first round. */

	/*
	 * The boot CPU calls this optional function after a round, to combine the results of each CPU group.
	 */
	void (*aggregate)(const struct cpuset *cpus);

	bool measurement_only;	 /* The test records metrics and makes no checks. */
	bool needs_idle_sibling; /* The core's other threads are idle during the test. */
};

/* Declares a test. The tests of a suite run in the order of their file names and line numbers. */
#define TEST(suite, test_name, test_claim, ...)                                                  \
	static void test_##suite##_##test_name(struct test *t);                                  \
	static const struct test_case case_##suite##_##test_name = { #suite "." #test_name,      \
								     test_claim,                 \
								     test_##suite##_##test_name, \
								     __FILE__,                   \
								     __LINE__,                   \
								     __VA_ARGS__ };              \
	static const struct test_case *entry_##suite##_##test_name                               \
		__attribute__((used, section("test_registry"))) = &case_##suite##_##test_name;   \
	static void test_##suite##_##test_name(struct test *t)

/* In a requirement function, returns `reason` unless `condition` is true. */
#define REQUIRE(condition, reason)     \
	do {                           \
		if (!(condition))      \
			return reason; \
	} while (0)

/* In a requirement function, returns the result of `call`, a nested requirement, unless that is NULL. */
#define REQUIRE_MET(call)                             \
	do {                                          \
		const char *unmet_reason = (call);    \
		REQUIRE(!unmet_reason, unmet_reason); \
	} while (0)

const char *require_counters(const struct pmu *pmu);
const char *require_global_control(const struct pmu *pmu);
const char *require_counter_pairs(const struct pmu *pmu);

/* Returns the even counters that can count floating-point operations and whose odd neighbour is usable. */
static inline u64 get_usable_pairs(const struct pmu *pmu)
{
	return get_event_counters(pmu, EV_FLOPS) & pmu->usable >> 1;
}

/* Calls skip_test() unless a usable counter can count `event`. */
void skip_unless_countable(struct test *t, enum event_id event);

/*
 * The expect_* functions make a check. `check` is a string literal that names it, and the model has a fault
 * that fails it. They return true if the check passed, and the test continues in either case.
 */
bool expect_equal(struct test *t, const char *check, u64 observed, u64 expected);
bool expect_bits(struct test *t, const char *check, u64 observed, u64 expected); /* It logs hexadecimal. */
bool expect_that(struct test *t, const char *check, bool passed, const char *expected, const char *observed);

/* Checks that a counter or a sampler is not dead: `observed` is at least 1. */
bool expect_nonzero(struct test *t, const char *check, u64 observed);

/*
 * An inequality needs a declared `bound`. If that is an estimate, a miss fails only if it is gross, if
 * `observed` is 0, or if another CPU of the group meets it. Otherwise the test is inconclusive.
 */
bool expect_between(struct test *t, const char *check, u64 observed, u64 min, u64 max,
		    const struct bound *bound) __attribute__((nonnull));

static inline bool expect_at_least(struct test *t, const char *check, u64 observed, u64 min,
				   const struct bound *bound)
{
	return expect_between(t, check, observed, min, UINT64_MAX, bound);
}

static inline bool expect_at_most(struct test *t, const char *check, u64 observed, u64 max,
				  const struct bound *bound)
{
	return expect_between(t, check, observed, 0, max, bound);
}

/*
 * The check context identifies what the following checks apply to, as in set_check_context(t, "ring=%u",
 * ring). The failure detail holds the raw values that a vendor needs to reproduce a failure, and is cleared
 * with the context. Both consist of `key=value` pairs.
 */
void set_check_context(struct test *t, const char *format, ...) PRINTF(2, 3);
void clear_check_context(struct test *t);
void set_counter_context(struct test *t, unsigned counter);
void append_check_context(struct test *t, const char *format, ...) PRINTF(2, 3);
void add_failure_detail(struct test *t, const char *format, ...) PRINTF(2, 3);

/*
 * Leaves the test body at once, with the formatted reason. The harness then resets the PMU and the NMI
 * sources as usual. The outcome of earlier checks is retained. Do not call it from an NMI handler or inside a
 * window.
 */
_Noreturn void skip_test(struct test *t, const char *format, ...) PRINTF(2, 3);

/* Sets the reason that is reported if the test ends without a check. The test continues. */
void set_skip_reason(struct test *t, const char *format, ...) PRINTF(2, 3);

/* Raises the outcome to inconclusive. The test continues. The reason should give a count and its limit. */
void mark_inconclusive(struct test *t, const char *format, ...) PRINTF(2, 3);

/* Adds a warning. Identical warnings of several CPUs are printed as one line. */
void add_warning(struct test *t, const char *format, ...) PRINTF(2, 3);

/*
 * Reports, as the check "erratum", that `symptoms` occurred in an `exposure` that is measured in `unit`.
 * Symptoms are KNOWN if erratum `id` applies to the CPU, and a failure otherwise. An `exposure` of 0 makes
 * the outcome a skip.
 */
void expect_erratum(struct test *t, enum erratum_id id, u64 symptoms, u64 exposure, const char *unit);
void mark_erratum_not_exercised(struct test *t, enum erratum_id id, const char *reason);

/*
 * The record_* functions record metrics for the log's `data` lines. The CPUs of a group share a line, and the
 * function determines how their values combine. Repeated values of a `key` in one row combine in the same
 * way. `key` is a string literal.
 */
void record_mean(struct test *t, const char *key, u64 value);
void record_sum(struct test *t, const char *key, u64 value);
void record_min(struct test *t, const char *key, u64 value);
void record_max(struct test *t, const char *key, u64 value);
void record_ratio(struct test *t, const char *key, u64 numerator, u64 denominator);

/* Combines the values with a bitwise OR, and logs the result in hexadecimal. */
void record_bits(struct test *t, const char *key, u64 value);

/* Retains the first `value`, which must stay valid after the test returns. */
void record_string(struct test *t, const char *key, const char *value);

/* Selects the row of the following metrics by its formatted name, which must fit in ROW_NAME_SIZE bytes. */
void select_metric_row(struct test *t, const char *format, ...) PRINTF(2, 3);

/* Bucket 0 counts the value 0, and bucket n the values from 2^(n-1) to 2^n - 1. */
struct histogram {
	u64 bucket[LOG_HISTOGRAM_BUCKETS];
};

static inline void histogram_add(struct histogram *histogram, u64 value)
{
	histogram->bucket[value ? find_last_bit(value) + 1 : 0]++;
}

void record_histogram(struct test *t, const char *name, const char *unit, const struct histogram *histogram);

/* Returns `quick` at effort=quick, and `full` otherwise. */
static inline u64 select_by_effort(const struct test *t, u64 quick, u64 full)
{
	return t->options->effort == EFFORT_QUICK ? quick : full;
}

/*
 * Returns true at effort=full until the test has run for `budget_ms` milliseconds, and false at effort=quick.
 * It bounds the search for rare symptoms. A loop that runs its own windows also calls report_progress().
 */
bool has_time_budget(const struct test *t, u64 budget_ms);

/* Returns a pseudorandom number. The sequence depends only on the stimulus, the test and the CPU. */
u64 test_get_random(struct test *t);

/*
 * Returns the permitted deviation from the mean for a count with `variance`. The margin grows with the number
 * of rounds and CPUs.
 */
u64 get_statistical_margin(const struct test *t, u64 variance);

/*
 * These functions return the context of another CPU that is running this test, or NULL if there is none. The
 * sibling is another thread of this core. The next and previous CPUs are in cyclic order of their indices.
 */
struct test *get_sibling_test(const struct test *t);
struct test *get_next_cpu_test(const struct test *t);
struct test *get_previous_cpu_test(const struct test *t);

/*
 * Waits until `*variable`, which the CPU of `other` writes, is at least `value`. Returns false if that CPU
 * leaves the test first, or after `timeout_us` microseconds, scaled by the number of CPUs.
 */
bool wait_until_value(const struct test *other, const volatile u64 *variable, u64 value, u64 timeout_us);

/*
 * Waits until the CPU of `other` has called this function as often as this CPU has. If that CPU leaves the
 * test or the wait times out, marks the test inconclusive and returns false.
 */
bool sync_with_cpu(struct test *t, const struct test *other);

/* Acts like sync_with_cpu(), but spins before it halts, for tests that need both threads of a core active. */
bool sync_with_cpu_spinning(struct test *t, const struct test *other);
