/* Groups machines that are expected to behave identically, and finds the outliers in each group. */
#pragma once

#include "log/log.h"

struct outlier {
	const char *test;
	char *text;
};

struct member {
	const struct log *log;
	guint number; /* 1-based index among all logs */
	char *name;
	GPtrArray *outliers;
};

/* A group consists of the machines with the same platform, CPU model and microcode. */
struct group {
	char *cpu;
	GPtrArray *members;    /* sorted by severity, then by number of outliers */
	GPtrArray *test_names; /* every test that any member ran */
};

/*
 * Returns the groups of `logs`, most severe first. Among groups of equal severity the smallest is first,
 * because it is the most likely to be misconfigured.
 */
GPtrArray *fleet_build_groups(const GPtrArray *logs);

bool member_is_outlier(const struct member *member, const char *test);
