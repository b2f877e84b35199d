/* Resolves event names with the JSON lists of Intel's perfmon tree and of Linux's pmu-events tree. */
#pragma once

#include <stdbool.h>

/*
 * Rewrites each name in `events` that the lists in `directory` define as `cpu/name=NAME,cpuid=…,event=…/`,
 * with one cpuid= term for each distinct encoding. The image selects among them when it boots. `cpu_model`,
 * such as "GenuineIntel-6-8F", omits the lists of other models; it is NULL if the model is unknown.
 * Sets `*is_unmapped` if no mapfile names the list, so that the encodings are not restricted to a model.
 */
char *resolve_events(const char *directory, const char *cpu_model, const char *events, bool *is_unmapped);
