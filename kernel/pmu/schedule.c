#include "pmu/schedule.h"

#include "lib/number.h"

struct matching {
	const struct event_constraint *constraints;
	u64 available; /* counters that no merged pair occupies */
	u64 owned;     /* available counters that are assigned to an event */
	u64 visited;
	u8 owner[64];
};

/*
 * Assigns `event` a free counter, or one whose event can be reassigned (an augmenting path). The recursion
 * visits each counter at most once.
 */
static bool find_counter(struct matching *matching, unsigned event) /* NOLINT(misc-no-recursion) */
{
	u64 candidates = matching->constraints[event].counters & matching->available;
	u64 unowned = candidates & ~matching->owned;

	for_each_bit(counter, unowned ? unowned : candidates) {
		if (matching->visited & BIT(counter))
			continue;
		matching->visited |= BIT(counter);
		if (unowned || find_counter(matching, matching->owner[counter])) {
			matching->owner[counter] = event;
			matching->owned |= BIT(counter);
			return true;
		}
	}
	return false;
}

static bool assign_unpaired_events(const struct event_constraint *constraints, u64 events, u64 available,
				   struct assignment *assignment)
{
	struct matching matching = { .constraints = constraints, .available = available };

	for_each_bit(event, events) {
		matching.visited = 0;
		if (!find_counter(&matching, event))
			return false;
	}
	for_each_bit(counter, matching.owned)
		assignment->counter[matching.owner[counter]] = counter;
	return true;
}

/*
 * Backtracks over the counters for each paired event, and then matches the other events to the remaining
 * counters. A core has few pairs, so the search is small.
 */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool assign_events(const struct event_constraint *constraints, u64 events, u64 available,
			  struct assignment *assignment)
{
	for_each_bit(event, events) {
		if (!constraints[event].paired)
			continue;
		for_each_bit(counter, constraints[event].counters & available & available >> 1) {
			assignment->counter[event] = counter;
			if (assign_events(constraints, events & ~BIT(event),
					  available & ~BITS(counter + 1, counter), assignment))
				return true;
		}
		return false;
	}
	return assign_unpaired_events(constraints, events, available, assignment);
}

bool schedule_assign_counters(const struct event_constraint *constraints, u64 events,
			      struct assignment *assignment)
{
	struct assignment candidate = { .events = events };

	if (!assign_events(constraints, events, UINT64_MAX, &candidate))
		return false;
	*assignment = candidate;
	return true;
}

static unsigned find_least_scheduled_event(const struct schedule *schedule, u64 events)
{
	unsigned least_scheduled = find_first_bit(events);

	for_each_bit(event, events)
		if (schedule->totals[event].slice_count < schedule->totals[least_scheduled].slice_count)
			least_scheduled = event;
	return least_scheduled;
}

struct assignment schedule_get_next_assignment(const struct schedule *schedule)
{
	struct assignment assignment = { 0 };

	for (u64 pending = make_low_mask(schedule->count); pending;) {
		unsigned event = find_least_scheduled_event(schedule, pending);
		u64 group = schedule->constraints[event].group | BIT(event);

		schedule_assign_counters(schedule->constraints, assignment.events | group, &assignment);
		pending &= ~group;
	}
	return assignment;
}

void schedule_add_slice(struct schedule *schedule, const struct assignment *assignment,
			const struct time_slice *slice)
{
	schedule->time_enabled += slice->time;
	schedule->iterations += slice->iterations;
	for_each_bit(event, assignment->events) {
		struct event_totals *totals = &schedule->totals[event];

		totals->slice_count++;
		totals->counters |= BIT(assignment->counter[event]);
		totals->time_running += slice->time;
		totals->iterations += slice->iterations;
		totals->counted += slice->counted[event];
		totals->overhead += slice->overhead[event];
	}
}

bool schedule_estimate_count(const struct schedule *schedule, unsigned event, u64 *estimate)
{
	const struct event_totals *totals = &schedule->totals[event];

	if (!totals->time_running)
		return false;
	*estimate = mul_div_u64(event_totals_get_count(totals), schedule->time_enabled, totals->time_running);
	return true;
}
