/* This file reports the symptoms of errata, from general checks and from experiments that provoke them. */
#include "harness/erratum.h"

#include "harness/result.h"
#include "measure/erratum_verdict.h"

/* Resets a pass to a skip. Preliminary checks, such as the arrival of samples, do not test the erratum. */
static void revoke_pass(struct test *t)
{
	if (t->result->outcome == OUTCOME_PASS)
		t->result->outcome = OUTCOME_SKIP;
}

void mark_erratum_not_exercised(struct test *t, enum erratum_id id, const char *reason)
{
	metrics_add_exposure(&t->result->metrics, id, (struct exposure){ 0 });
	revoke_pass(t);
	set_skip_reason(t, "not exercised: %s", reason);
}

/* Raises the outcome to KNOWN, with the id that erratum `id` has on this CPU. */
static void set_known_outcome(struct test *t, enum erratum_id id)
{
	const struct cpu_info *cpu_info = &t->pmu->cpu_info;
	const char *vendor_id = erratum_get_vendor_id(id, cpu_info);
	TEXT(reason, REASON_SIZE);

	if (!erratum_is_listed(id, cpu_info))
		add_warning(t, "%s is listed for other %s CPU models, but not for this one", errata[id].id,
			    core_get_name(cpu_info->core));
	if (vendor_id)
		text_add(&reason, "erratum %s: ", vendor_id);
	text_add(&reason, "%s", errata[id].symptom);
	set_outcome(t, OUTCOME_KNOWN, reason.data);
}

const struct erratum *find_symptom_erratum(const struct test *t, const struct symptom *symptom)
{
	struct symptom on_this_cpu = *symptom;

	/* A guest's virtual CPU may run on any thread of the host. */
	if (t->cpu->thread || t->pmu->cpu_info.hypervisor)
		on_this_cpu.conditions |= WHEN_THREAD_1;
	return symptom->error ? erratum_explain(t->pmu, &on_this_cpu) : NULL;
}

bool report_known_symptom(struct test *t, const struct symptom *symptom)
{
	const struct erratum *erratum = find_symptom_erratum(t, symptom);

	if (!erratum)
		return false;
	metrics_add_exposure(
		&t->result->metrics, erratum - errata,
		(struct exposure){ symptom->error, max_u64(symptom->total, 1), symptom->unit ?: "events" });
	set_known_outcome(t, erratum - errata);
	return true;
}

bool expect_no_symptom(struct test *t, const char *check, const struct symptom *symptom)
{
	return report_known_symptom(t, symptom) || expect_equal(t, check, symptom->error, 0);
}

void expect_erratum(struct test *t, enum erratum_id id, u64 symptoms, u64 exposure, const char *unit)
{
	const struct cpu_info *cpu_info = &t->pmu->cpu_info;
	enum erratum_verdict verdict = decide_erratum_verdict(erratum_match_cpu(id, cpu_info),
							      cpu_info->hypervisor, symptoms, exposure);

	if (verdict != ERRATUM_VERDICT_HIDDEN)
		metrics_add_exposure(&t->result->metrics, id, (struct exposure){ symptoms, exposure, unit });

	switch (verdict) {
	case ERRATUM_VERDICT_HIDDEN:
		mark_erratum_not_exercised(t, id, "a hypervisor hides the CPU model and its errata");
		break;
	case ERRATUM_VERDICT_NOT_EXERCISED:
		revoke_pass(t);
		set_skip_reason(t, "not exercised: no %s", unit);
		break;
	case ERRATUM_VERDICT_ABSENT:
	case ERRATUM_VERDICT_UNEXPECTED:
		add_failure_detail(t, "exposure=%lu unit=%s microcode=0x%x", exposure, unit,
				   cpu_info->microcode);
		expect_equal(t, "erratum", symptoms, 0);
		break;
	case ERRATUM_VERDICT_KNOWN_UNLISTED:
	case ERRATUM_VERDICT_KNOWN:
		set_known_outcome(t, id);
		break;
	}
}
