#pragma once

/* Runs the body with `item` set to each non-NULL element of `array`. `break` acts as `continue`. */
#define for_each_item(type, item, array)                                          \
	for (guint item##_index = 0; item##_index < (array)->len; item##_index++) \
		for (typeof(type) *(item) = (array)->pdata[item##_index]; item; (item) = NULL)
