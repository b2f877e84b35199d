#include "harness/bound.h"

#include "lib/string.h"

static bool is_gross_miss(unsigned gross_percent, u64 observed, u64 min, u64 max)
{
	if (gross_percent == NO_GROSS_LIMIT)
		return false;
	if (observed < min)
		return (unsigned __int128)observed * gross_percent < (unsigned __int128)min * 100;
	return (unsigned __int128)observed * 100 > (unsigned __int128)max_u64(max, 1) * gross_percent;
}

enum bound_result bound_classify(const struct bound *bound, u64 observed, u64 min, u64 max)
{
	if (observed >= min && observed <= max)
		return BOUND_MET;
	if (bound->kind != BOUND_ESTIMATED || !observed ||
	    is_gross_miss(bound->gross_percent, observed, min, max))
		return BOUND_VIOLATED;
	return BOUND_ESTIMATE_MISSED;
}

/* Returns the index of the record of `bound` and `check`, or `history->count` if there is none. */
static unsigned find_record(const struct estimate_history *history, const struct bound *bound,
			    const char *check)
{
	unsigned i = 0;

	while (i < history->count &&
	       (history->records[i].bound != bound || !string_equals(history->records[i].check, check)))
		i++;
	return i;
}

void estimate_history_add(struct estimate_history *history, const struct bound *bound, const char *check,
			  bool is_met)
{
	unsigned i = find_record(history, bound, check);

	if (i == MAX_ESTIMATES_PER_TEST)
		return;

	struct estimate_record *record = &history->records[i];

	if (i == history->count) {
		*record = (struct estimate_record){ .bound = bound, .check = check };
		history->count++;
	}
	record->check_count++;
	if (!is_met && !record->first_miss)
		record->first_miss = record->check_count;
}

bool is_estimate_met_by_peer(const struct estimate_record *miss, const struct estimate_history *peer)
{
	unsigned i = find_record(peer, miss->bound, miss->check);

	return i < peer->count && !peer->records[i].first_miss &&
	       peer->records[i].check_count >= miss->first_miss;
}
