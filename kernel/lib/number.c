#include "lib/number.h"

unsigned parse_hex_digit(char c)
{
	c = to_lower(c);
	if (is_digit(c))
		return c - '0';
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : INVALID_DIGIT;
}

/* Consumes the leading digits of `text` into *value. Returns false if there are none, or on overflow. */
static bool consume_digits(struct span *text, unsigned base, u64 *value)
{
	size_t count = 0;

	for (*value = 0; count < text->length && parse_hex_digit(text->start[count]) < base; count++) {
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, parse_hex_digit(text->start[count]), value))
			return false;
	}
	*text = span_skip(*text, count);
	return count > 0;
}

bool parse_number(struct span text, u64 *value)
{
	unsigned base = span_strip_prefix(&text, "0x") ? 16 : 10;
	u64 number;
	u64 exponent = 0;

	if (!consume_digits(&text, base, &number))
		return false;
	if (span_strip_prefix(&text, "e") && !consume_digits(&text, 10, &exponent))
		return false;
	for (; exponent && number; exponent--) {
		if (__builtin_mul_overflow(number, 10, &number))
			return false;
	}
	if (!text.length)
		*value = number;
	return !text.length;
}

static u64 consume_time_unit(struct span *text)
{
	static const struct {
		const char *name;
		u64 seconds;
	} units[] = { { "s", 1 }, { "min", 60 }, { "m", 60 }, { "h", 3600 }, { "d", 86400 } };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (span_strip_prefix(text, units[i].name))
			return units[i].seconds;
	}
	return 0;
}

bool parse_duration(struct span text, u64 *seconds)
{
	u64 total = 0;

	if (parse_number(text, seconds))
		return true;
	do {
		u64 count;

		if (!consume_digits(&text, 10, &count))
			return false;
		text = span_trim(text);

		u64 unit = consume_time_unit(&text);

		if (!unit || __builtin_mul_overflow(count, unit, &count) ||
		    __builtin_add_overflow(total, count, &total))
			return false;
		text = span_trim(text);
	} while (text.length);
	*seconds = total;
	return true;
}

u64 mul_div_u64(u64 value, u64 numerator, u64 denominator)
{
	unsigned __int128 product = (unsigned __int128)value * numerator;
	u64 low = product;
	u64 high = product >> 64;

	if (high >= denominator)
		return UINT64_MAX;
	__asm__("divq %2" : "+a"(low), "+d"(high) : "r"(denominator) : "cc");
	return low;
}

u64 int_sqrt(u64 value)
{
	u64 root = 0;

	for (u64 bit = BIT(31); bit; bit >>= 1) {
		if ((root | bit) * (root | bit) <= value)
			root |= bit;
	}
	return root;
}
