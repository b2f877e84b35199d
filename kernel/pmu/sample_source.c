/* The registry of sample sources. */
#include "pmu/sample_source.h"

#include "pmu/amd/brs.h"
#include "pmu/amd/ibs.h"
#include "pmu/intel/pebs.h"

static const struct {
	const char *name;
	const struct sample_source_ops *ops;
} sample_types[] = {
	[SAMPLE_OVERFLOW] = { "overflow", &overflow_ops },
	[SAMPLE_PEBS] = { "pebs", &pebs_ops },
	[SAMPLE_BRS] = { "brs", &brs_ops },
	[SAMPLE_IBS_OP] = { "ibs_op", &ibs_ops },
	[SAMPLE_IBS_FETCH] = { "ibs_fetch", &ibs_ops },
};

struct sample_source *sample_source_create(void *storage, const struct sample_params *params,
					   struct counter_config *config)
{
	const struct sample_source_ops *ops = sample_types[params->type].ops;

	*config = (struct counter_config){ 0 };

	struct sample_source *source = ops->create(storage, params, config);

	*source = make_sample_source(ops, NULL, NULL);
	return source;
}

const char *sample_get_type_name(enum sample_type type)
{
	return sample_types[type].name;
}
