/* This pure function decides the result of an experiment that tries to reproduce an erratum. */
#pragma once

#include "pmu/errata.h"

enum erratum_verdict {
	ERRATUM_VERDICT_HIDDEN,		/* A hypervisor hides the CPU model, so no result is valid. */
	ERRATUM_VERDICT_NOT_EXERCISED,	/* The experiment had no exposure. */
	ERRATUM_VERDICT_ABSENT,		/* No symptom occurred. */
	ERRATUM_VERDICT_UNEXPECTED,	/* Symptoms occurred on a CPU that should not have the erratum. */
	ERRATUM_VERDICT_KNOWN,		/* Symptoms occurred on a CPU model that lists the erratum. */
	ERRATUM_VERDICT_KNOWN_UNLISTED, /* Symptoms occurred, and only other models of this core list it. */
};

/* `match` is the result of erratum_match_cpu(). `symptoms` occurred in `exposure` opportunities. */
enum erratum_verdict decide_erratum_verdict(enum erratum_match match, bool is_guest, u64 symptoms,
					    u64 exposure);
