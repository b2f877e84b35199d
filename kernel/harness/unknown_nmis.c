/* This file runs the windows that attribute_unknown_nmis() compares, and reports its decision. */
#include "harness/measurement.h"
#include "measure/nmi_attribution.h"
#include "nmi/nmi.h"

/* An armed window is a call of `run_window` or, if that is NULL, of `attempt`. */
struct armed_window {
	void (*run_window)(struct test *t);
	attempt_function *attempt;
	void *context;
	struct disturbance_detector detector;
	u64 ticks; /* duration of the latest call */
};

/* Runs `window` once. Returns the number of unknown NMIs during it. */
static u64 run_armed_window(struct test *t, struct armed_window *window)
{
	report_progress();

	u64 initial_count = nmi_get_stats()->unknown, start = rdtsc();

	if (window->run_window) {
		window->run_window(t);
	} else {
		detector_start(&window->detector);
		window->attempt(&window->detector, window->context);
	}
	window->ticks = rdtsc() - start;
	return nmi_get_stats()->unknown - initial_count;
}

/* Spins for `ticks` TSC ticks. Returns the number of unknown NMIs in that time. */
static u64 run_idle_window(u64 ticks)
{
	u64 initial_count = nmi_get_stats()->unknown;

	for (u64 start = rdtsc(); rdtsc() - start < ticks;)
		spin_cycles(1000);
	return nmi_get_stats()->unknown - initial_count;
}

/* Runs an armed and an idle window in random order. */
static void run_window_pair(struct test *t, struct armed_window *window, struct nmi_comparison *comparison)
{
	bool is_idle_first = test_get_random(t) & 1;

	if (is_idle_first)
		comparison->idle_nmis += run_idle_window(window->ticks);

	u64 armed_nmis = run_armed_window(t, window);

	if (!is_idle_first)
		comparison->idle_nmis += run_idle_window(window->ticks);
	comparison->armed_nmis += armed_nmis;
	comparison->affected_windows += armed_nmis != 0;
	comparison->pair_count++;
}

/* Runs pairs of windows until the origin of the NMIs is decided. Returns NMIS_UNDECIDED after a storm. */
static enum nmi_attribution compare_windows(struct test *t, struct armed_window *window, u64 window_count,
					    struct nmi_comparison *comparison)
{
	enum nmi_attribution attribution = NMIS_UNDECIDED;

	while (attribution == NMIS_UNDECIDED && !nmi_get_stats()->storm_detected) {
		run_window_pair(t, window, comparison);
		attribution = attribute_unknown_nmis(comparison, window_count, t->round * get_cpu_count());
	}
	return attribution;
}

static void add_comparison_detail(struct test *t, const struct nmi_comparison *comparison)
{
	add_failure_detail(t, "pairs_of_windows=%lu unknown_when_off=%lu rip=0x%lx reason=0x%x",
			   comparison->pair_count, comparison->idle_nmis, nmi_get_stats()->unknown_rip,
			   nmi_get_stats()->unknown_reason);
}

void expect_no_unknown_nmis(struct test *t, const char *check, void (*run_window)(struct test *t),
			    u64 window_count)
{
	struct armed_window window = { .run_window = run_window };
	struct nmi_comparison comparison = { 0 };
	enum nmi_attribution attribution = NMIS_UNDECIDED;
	u64 first_nmis = 0;

	for (u64 i = 0; i < window_count && !first_nmis && !nmi_get_stats()->storm_detected; i++)
		first_nmis = run_armed_window(t, &window);
	if (first_nmis) {
		attribution = compare_windows(t, &window, window_count, &comparison);
		if (attribution == NMIS_UNDECIDED)
			return;
	}

	add_comparison_detail(t, &comparison);
	expect_equal(t, check, attribution == NMIS_FROM_SOURCE ? comparison.armed_nmis : 0, 0);
	clear_check_context(t);
	record_sum(t, "unknown_armed", first_nmis + comparison.armed_nmis);
	record_sum(t, "unknown_off", comparison.idle_nmis);
}

bool report_pmu_nmis(struct test *t, attempt_function *attempt, void *context)
{
	struct armed_window window = { .attempt = attempt, .context = context };
	struct nmi_comparison comparison = { 0 };

	/* This call measures the duration of the first idle window. */
	run_armed_window(t, &window);
	if (compare_windows(t, &window, 1, &comparison) != NMIS_FROM_SOURCE)
		return false;
	add_comparison_detail(t, &comparison);
	add_failure_detail(t, "nmi_origin=pmu");
	expect_equal(t, "pmu_nmis", comparison.armed_nmis, 0);
	clear_check_context(t);
	return true;
}
