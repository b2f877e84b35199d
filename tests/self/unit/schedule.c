/* These tests compare the scheduler with fixed cases and with an exhaustive search of assignments. */
#include "case.h"

#include "pmu/schedule.h"

#define ROUNDS	 3000
#define COUNTERS 6
#define ANY	 BITS(COUNTERS - 1, 0)
#define EVENS	 (BIT(0) | BIT(2) | BIT(4))

static u64 get_random_below(u64 limit)
{
	return (u64)random() % limit;
}

static u64 get_occupied_counters(const struct event_constraint *constraint, unsigned counter)
{
	return constraint->paired ? BITS(counter + 1, counter) : BIT(counter);
}

static bool has_valid_assignment(const struct event_constraint *constraints, u64 events,
				 u64 occupied) /* NOLINT(misc-no-recursion) */
{
	if (!events)
		return true;

	const struct event_constraint *constraint = &constraints[find_first_bit(events)];

	for_each_bit(counter, constraint->counters)
		if (!(occupied & get_occupied_counters(constraint, counter)) &&
		    has_valid_assignment(constraints, events & (events - 1),
					 occupied | get_occupied_counters(constraint, counter)))
			return true;
	return false;
}

static void assert_assignment_valid(const struct event_constraint *constraints,
				    const struct assignment *assignment)
{
	u64 occupied = 0;

	for_each_bit(event, assignment->events) {
		u64 event_counters = get_occupied_counters(&constraints[event], assignment->counter[event]);

		assert_true(constraints[event].counters & BIT(assignment->counter[event]));
		assert_false(occupied & event_counters);
		occupied |= event_counters;
	}
}

static struct schedule make_random_schedule(unsigned max_event_count)
{
	struct schedule schedule = { .count = 1 + get_random_below(max_event_count) };

	for (struct event_constraint *constraint = schedule.constraints;
	     constraint < schedule.constraints + schedule.count; constraint++) {
		constraint->paired = !get_random_below(4);
		while (!constraint->counters)
			constraint->counters = (get_random_below(ANY + 1) &
						(get_random_below(2) ? ANY : get_random_below(ANY + 1))) &
					       (constraint->paired ? EVENS : ANY);
	}
	return schedule;
}

/* Simulates `slice_count` time slices. Event n occurs n + 1 times per tick, and each window adds 7 counts. */
static void run_slices(struct schedule *schedule, unsigned slice_count)
{
	while (slice_count--) {
		struct assignment assignment = schedule_get_next_assignment(schedule);
		struct time_slice slice = { .time = 1000 + get_random_below(1000), .iterations = 1 };

		assert_assignment_valid(schedule->constraints, &assignment);
		for_each_bit(event, assignment.events) {
			slice.counted[event] = (event + 1) * slice.time + 7;
			slice.overhead[event] = 7;
		}
		schedule_add_slice(schedule, &assignment, &slice);
	}
}

CASE(finds_assignment_whenever_one_exists)
{
	unsigned success_count = 0;

	for (unsigned round = 0; round < ROUNDS; round++) {
		struct schedule schedule = make_random_schedule(COUNTERS + 1);
		u64 all = make_low_mask(schedule.count);
		struct assignment assignment = { 0 };
		bool fits = schedule_assign_counters(schedule.constraints, all, &assignment);

		assert_int_equal(fits, has_valid_assignment(schedule.constraints, all, 0));
		assert_int_equal(assignment.events, fits ? all : 0);
		assert_assignment_valid(schedule.constraints, &assignment);
		success_count += fits;
	}
	assert_in_range(success_count, ROUNDS / 4, ROUNDS * 3 / 4);
}

CASE(schedules_every_event_that_fits)
{
	for (unsigned round = 0; round < ROUNDS / 10; round++) {
		struct schedule schedule = make_random_schedule(MAX_EVENTS);

		run_slices(&schedule, get_random_below(5));

		u64 running = schedule_get_next_assignment(&schedule).events;

		for_each_bit(event, make_low_mask(schedule.count) & ~running)
			assert_false(has_valid_assignment(schedule.constraints, running | BIT(event), 0));
	}
}

CASE(schedules_and_scales_every_event)
{
	for (unsigned round = 0; round < ROUNDS / 30; round++) {
		struct schedule schedule = make_random_schedule(MAX_EVENTS);
		u64 estimate;

		run_slices(&schedule, 3 * schedule.count);
		for (unsigned event = 0; event < schedule.count; event++) {
			assert_true(schedule.totals[event].slice_count >= 3);
			assert_true(schedule_estimate_count(&schedule, event, &estimate));
			assert_int_equal(estimate, (event + 1) * schedule.time_enabled);
		}
	}
}

CASE(shares_contended_counter_equally)
{
	struct schedule schedule = {
		.count = 3,
		.constraints = { { .counters = BIT(2) }, { .counters = ANY }, { .counters = BIT(2) } }
	};

	run_slices(&schedule, 100);
	assert_int_equal(schedule.totals[0].slice_count, 50);
	assert_int_equal(schedule.totals[1].slice_count, 100);
	assert_int_equal(schedule.totals[2].slice_count, 50);
	assert_int_equal(schedule.totals[2].counters, BIT(2));
}

CASE(schedules_groups_atomically)
{
	const struct event_constraint ungrouped = { .counters = BITS(1, 0) },
				      member = { .counters = BITS(1, 0), .group = BITS(2, 1) };
	struct schedule schedule = { .count = 3, .constraints = { ungrouped, member, member } };

	for (unsigned slice = 0; slice < 10; slice++) {
		assert_int_equal(schedule_get_next_assignment(&schedule).events,
				 slice % 2 ? member.group : BIT(0));
		run_slices(&schedule, 1);
	}
}

CASE(returns_no_estimate_for_unscheduled_event)
{
	struct schedule schedule = {
		.count = 3,
		.constraints = { { .counters = BIT(2) }, { .counters = BIT(2) }, { .counters = 0 } }
	};
	u64 estimate;

	run_slices(&schedule, 1);
	assert_true(schedule_estimate_count(&schedule, 0, &estimate));
	assert_false(schedule_estimate_count(&schedule, 1, &estimate));
	run_slices(&schedule, 9);
	assert_true(schedule_estimate_count(&schedule, 1, &estimate));
	assert_false(schedule_estimate_count(&schedule, 2, &estimate));
}

CASE(scales_counts_without_overflow_or_underflow)
{
	struct schedule schedule = { .count = 2, .time_enabled = BIT(50) };
	u64 estimate;

	schedule.totals[0] = (struct event_totals){ .time_running = BIT(48), .counted = BIT(47) };
	schedule.totals[1] = (struct event_totals){ .time_running = BIT(48), .counted = 5, .overhead = 9 };
	assert_true(schedule_estimate_count(&schedule, 0, &estimate));
	assert_int_equal(estimate, BIT(49));
	assert_true(schedule_estimate_count(&schedule, 1, &estimate));
	assert_int_equal(estimate, 0);
}
