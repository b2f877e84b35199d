/* These pure functions find the CPUs, counter, event and ring that the failures of a run have in common. */
#pragma once

#include "lib/cpuset.h"

#define SUBJECT_VALUE_SIZE 64

/* A subject is a key of a `failed` line that identifies what the check applies to. */
enum subject { SUBJECT_COUNTER, SUBJECT_EVENT, SUBJECT_RING, SUBJECT_COUNT };

/* A failure's direction tells whether the observed count is above or below the expected range. */
enum failure_direction { FAILURE_EXCESS, FAILURE_DEFICIT, FAILURE_NOT_A_COUNT };

/* This summarizes any number of failures. A zeroed structure summarizes none. */
struct failure_summary {
	u64 directions; /* mask of failure_direction */
	struct subject_summary {
		char value[SUBJECT_VALUE_SIZE]; /* first value, or "" if no failure has the key */
		bool has_several_values;
	} subjects[SUBJECT_COUNT];
};

/* Adds the failure whose `key=value` pairs are `fields`. */
void failure_summary_add(struct failure_summary *summary, const char *fields);

/* These are the failures of one test, over all CPUs and rounds. A zeroed structure has none. */
struct test_failures {
	struct cpuset cpus;
	struct failure_summary summary;
};

void test_failures_add(struct test_failures *failures, unsigned cpu, const struct failure_summary *summary);

struct diagnosis {
	struct cpuset cpus;		   /* CPUs on which the matching tests failed */
	const char *values[SUBJECT_COUNT]; /* shared value of each subject, or NULL */
	unsigned failed_count;		   /* tests that failed */
	unsigned matching_count;	   /* failed tests that have the first shared value, or all if none */
	unsigned conflicting_count;	   /* failed tests that have another value of that subject */
	u64 directions;			   /* mask of the matching tests' failure_direction */
	bool is_cpu_specific; /* Every test failed only on `cpus`, and some other CPU was tested. */
};

/*
 * Returns true, and fills `diagnosis`, if at least two of the `test_count` entries of `tests` have failures
 * with something in common. `cpu_count` is the number of tested CPUs. The result points into `tests`.
 */
bool decide_diagnosis(const struct test_failures *tests, size_t test_count, unsigned cpu_count,
		      struct diagnosis *diagnosis);

/* Appends a field such as " counter=1" for each shared subject. */
void text_add_diagnosis_subjects(struct text *text, const struct diagnosis *diagnosis);

/* Appends a sentence that states what the failures share. It refers to the fields as "this counter". */
void text_add_diagnosis_sentence(struct text *text, const struct diagnosis *diagnosis);
