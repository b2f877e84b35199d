/* The registry lists the tests in the image, and determines which of them the options select. */
#pragma once

#include "harness/test.h"

/* Returns the test at `index` in execution order, or NULL if `index` is out of range. */
const struct test_case *get_test(size_t index);

bool test_is_selected(const struct test_case *test, const struct options *options);
bool test_is_required(const struct test_case *test, const struct options *options);

/* Returns true if tests= and require= are valid. Otherwise appends the cause to `error`. */
bool check_test_selection(const struct options *options, struct text *error);

/* Returns the name of `test` up to the dot, such as "count" for "count.branches". */
struct span get_suite_name(const struct test_case *test);
