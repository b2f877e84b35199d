/* Implements a fault that raises PMIs so often that no sampling run is free of them. */
#include "model/counter_set.h"
#include "model/lvt.h"
#include "model/pmu/counter.h"
#include "model/unit.h"

FAULT(frequent_pmis, "frequent-spurious-pmis", "haswell",
      "an armed counter raises PMIs without overflowing, 10,000 cycles apart");

#define PMI_INTERVAL 10000 /* cycles */

static bool has_frequent_pmis(struct cpu *cpu)
{
	return is_injected(cpu, &frequent_pmis);
}

static void on_pmi_timer(struct cpu *cpu, void *timer, const struct retired *retired)
{
	(void)retired;
	if (counters_get_armed(cpu))
		lvt_signal(cpu, LVT_PERFORMANCE, 0);
	event_timer_set(cpu, timer, PMI_INTERVAL);
}

static void start_pmi_timer(struct cpu *cpu, void *self)
{
	struct event_timer *timer = self;

	*timer = (struct event_timer){
		.events = EVS(CYCLES), .rings = RING_ANY, .fire = on_pmi_timer, .context = timer
	};
	event_timer_set(cpu, timer, PMI_INTERVAL);
}

UNIT(frequent_pmi_source, .applies = has_frequent_pmis, .size = sizeof(struct event_timer),
     .reset = start_pmi_timer);

REQUIRE_FOR_FILE(has_counter(cpu, 0), "a PMU");
