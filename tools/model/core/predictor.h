/*
 * Simulates the branch predictor. A strongly biased branch is predicted from its bias entry. Any other branch
 * is predicted from the path history, so periodic patterns are learned and random targets are not. Returns
 * use a return stack.
 */
#pragma once

#include "model/core/tuning.h"

#define PREDICTOR_BRANCH_BITS 12
#define PREDICTOR_PATH_BITS   13
#define PREDICTOR_RETURNS     32
#define PREDICTOR_SATURATION  100 /* consecutive equal targets that saturate a bias entry */

struct predictor {
	u64 path;
	unsigned top;
	u32 returns[PREDICTOR_RETURNS];
	struct bias_entry {
		u32 target, confidence;
	} bias[1 << PREDICTOR_BRANCH_BITS];
	struct path_target {
		u32 target, tag;
	} by_path[1 << PREDICTOR_PATH_BITS];
};

static inline struct bias_entry *predictor_get_bias(struct predictor *predictor, u64 branch)
{
	return &predictor->bias[hash_u64(branch) >> (64 - PREDICTOR_BRANCH_BITS)];
}

/* Returns whether `branch` is saturated on `target`, in which case it is predicted and updates no state. */
static inline bool predictor_is_saturated(struct predictor *predictor, u64 branch, u64 target)
{
	const struct bias_entry *bias = predictor_get_bias(predictor, branch);

	return bias->confidence == PREDICTOR_SATURATION && bias->target == (u32)target;
}

/*
 * Each branch shifts the path history by one bit and XORs in PREDICTOR_TARGET_BITS bits of its target's hash,
 * so it affects the history for about 50 branches.
 */
#define PREDICTOR_TARGET_BITS 12

/* A mismatch reduces the confidence of a bias entry to at most this value. The target is replaced at 0. */
#define PREDICTOR_HYSTERESIS 2

static inline void predictor_update_bias(struct bias_entry *bias, u32 target)
{
	if (bias->target == target)
		bias->confidence += bias->confidence < PREDICTOR_SATURATION;
	else if (bias->confidence)
		bias->confidence = min_u64(bias->confidence - 1, PREDICTOR_HYSTERESIS);
	else
		bias->target = target;
}

/*
 * Trains the predictor with a conditional or indirect `branch` that went to `target`. Returns true on a
 * misprediction.
 */
static inline bool predictor_resolve_branch(struct predictor *predictor, u64 branch, u64 target)
{
	struct bias_entry *bias = predictor_get_bias(predictor, branch);

	if (predictor_is_saturated(predictor, branch, target))
		return false;

	const u64 hash = hash_u64(predictor->path ^ hash_u64(branch));
	struct path_target *entry = &predictor->by_path[hash >> (64 - PREDICTOR_PATH_BITS)];
	const u32 tag = hash >> 32;
	const bool missed = (entry->tag == tag ? entry->target : bias->target) != (u32)target;

	if (missed)
		*entry = (struct path_target){ target, tag };
	predictor_update_bias(bias, target);
	predictor->path = predictor->path << 1 ^ hash_u64(target) >> (64 - PREDICTOR_TARGET_BITS);
	return missed;
}

static inline void predictor_push_return(struct predictor *predictor, u64 return_address)
{
	predictor->returns[++predictor->top % PREDICTOR_RETURNS] = return_address;
}

/* Pops the return stack, and returns true if `target` was mispredicted. */
static inline bool predictor_pop_return(struct predictor *predictor, u64 target)
{
	return predictor->returns[predictor->top-- % PREDICTOR_RETURNS] != (u32)target;
}
