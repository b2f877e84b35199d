/*
 * The interface that counter overflow, PEBS, BRS and IBS have in common.
 *
 * Each unit has a struct with its own settings and results, which embeds a struct sample_source:
 *
 *	struct ibs ibs = { .source = make_sample_source(&ibs_ops, on_sample, context), .engine = IBS_OP, ...
 *};
 *
 *	sample_source_start(&ibs.source, pmu, NULL);
 *	run_workload_in_window(&run, ibs.source.window);
 *	sample_source_stop(&ibs.source);
 *
 * Code that needs no unit-specific setting gets a source from sample_source_create() instead.
 */
#pragma once

#include "pmu/window.h"

/* Returns the `type` whose field `member` is at `pointer`. */
#define container_of(pointer, type, member) ((type *)((u8 *)(pointer)-offsetof(type, member)))

/* The size in bytes of the storage that sample_source_create() needs for any unit. */
#define SAMPLE_SOURCE_MAX_SIZE (4 * KIB)

#define SAMPLE_RING_UNKNOWN 0xff

/* The comments give the type of sample.raw. */
enum sample_type {
	SAMPLE_NONE,	  /* an event that is only counted */
	SAMPLE_OVERFLOW,  /* struct overflow_sample */
	SAMPLE_PEBS,	  /* struct pebs_sample */
	SAMPLE_BRS,	  /* struct brs_sample */
	SAMPLE_IBS_OP,	  /* struct ibs_sample */
	SAMPLE_IBS_FETCH, /* struct ibs_sample */
};

struct branch_record {
	u64 from, to;
};

/* A sample and the data that it points to are valid only until the callback returns. */
struct sample {
	enum sample_type type;

	/* The ring that the NMI interrupted. It is SAMPLE_RING_UNKNOWN for PEBS and for polled IBS. */
	unsigned ring;

	/* The address that the unit recorded (0 if invalid), or else the address that the NMI interrupted. */
	u64 ip;

	/* The mask of the counters that caused the sample, or BIT(engine) for IBS. 0 means ambiguous. */
	u64 counters;

	const struct branch_record *branches; /* the recorded branches, oldest first */
	unsigned branch_count;
	const void *raw; /* the unit's own record; see enum sample_type */
};

struct sample_source;

/* Receives one sample. It usually runs in the NMI handler, so it must not fault, lock or print. */
typedef void sample_callback(struct sample_source *source, const struct sample *sample);

/* The settings that every unit accepts. */
struct sample_params {
	enum sample_type type;
	u64 period;	  /* events per sample */
	unsigned counter; /* the counter index; IBS ignores it */
	u64 select;	  /* the counter's control, or for IBS the flags of its control register */
};

struct sample_source_ops {
	/* Builds the unit's struct in `storage` from `params`, and adds the counters it uses to `config`. */
	struct sample_source *(*create)(void *storage, const struct sample_params *params,
					struct counter_config *config);

	/* The sample_source_*() wrappers below describe these operations. */
	const char *(*check)(const struct sample_source *source, const struct pmu *pmu);
	void (*start)(struct sample_source *source, struct pmu *pmu, const struct counter_config *config);
	bool (*drain)(struct sample_source *source);
	void (*throttle)(struct sample_source *source);
	void (*stop)(struct sample_source *source);

	bool has_branches; /* whether the unit fills sample.branches */
};

struct sample_source {
	const struct sample_source_ops *ops;
	sample_callback *on_sample; /* optional; without it no struct sample is built */
	void *context;		    /* for use by on_sample */

	/* The window in which to run the sampled code. It is set on start, and is NULL for IBS. */
	const struct window *window;
};

static inline struct sample_source make_sample_source(const struct sample_source_ops *ops,
						      sample_callback *on_sample, void *context)
{
	return (struct sample_source){ .ops = ops, .on_sample = on_sample, .context = context };
}

/*
 * Builds a source of params->type, without a callback, in `storage` of SAMPLE_SOURCE_MAX_SIZE bytes. Sets
 * `config` to the counter configuration to start it with.
 */
struct sample_source *sample_source_create(void *storage, const struct sample_params *params,
					   struct counter_config *config);

/* Returns the name of `type` in the log, such as "ibs_op". */
const char *sample_get_type_name(enum sample_type type);

/* Returns NULL if `source` can deliver samples by NMI on `pmu`, or else a reason that starts with "needs". */
static inline const char *sample_source_check(const struct sample_source *source, const struct pmu *pmu)
{
	return source->ops->check(source, pmu);
}

/*
 * Programs the unit and attaches its NMI handler. The counters of `config` count only inside source->window.
 * IBS samples from this call on, and accepts NULL for `config`.
 */
static inline void sample_source_start(struct sample_source *source, struct pmu *pmu,
				       const struct counter_config *config)
{
	source->ops->start(source, pmu, config);
}

/*
 * Delivers the samples that are due, by polling or by a bounded wait for their NMI, and leaves the source
 * running. The window must be closed. Returns whether a sample was delivered.
 */
static inline bool sample_source_drain(struct sample_source *source)
{
	return source->ops->drain(source);
}

/* Keeps the unit from starting new periods. on_sample may call it. Samples in progress still arrive. */
static inline void sample_source_throttle(struct sample_source *source)
{
	source->ops->throttle(source);
}

/* Waits for pending NMIs, disables the unit and detaches its NMI handler. The window must be closed. */
static inline void sample_source_stop(struct sample_source *source)
{
	source->ops->stop(source);
}
