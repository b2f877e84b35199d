/* Several files of the suite use these bounds. */
#pragma once

#include "lib/bound.h"

extern const struct bound chain_latency_bound;
