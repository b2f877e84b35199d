#include "lib/truncation.h"

#include "lib/string.h"

#define ELLIPSIS "..."

void text_mark_truncated_fields(struct text *text)
{
	if (!text->truncated)
		return;

	size_t limit = min_u64(text->length, text->size - sizeof("\"" TRUNCATION_FIELD)), end = 0;
	bool is_quoted = false, is_end_quoted = false;

	for (size_t i = 0; i < limit; i++) {
		char c = text->data[i];

		if (c == '\\' && is_quoted) {
			i++;
		} else if (c == '"') {
			is_quoted = !is_quoted;
		} else if (c == ' ' || c == ',') {
			end = i;
			is_end_quoted = is_quoted;
		}
	}
	text->length = end;
	text_add(text, "%s" TRUNCATION_FIELD, is_end_quoted ? "\"" : "");
}

void text_mark_truncated_prose(struct text *text)
{
	if (!text->truncated)
		return;
	text->length = min_u64(text->length, text->size - sizeof(ELLIPSIS));
	text_add(text, ELLIPSIS);
}
