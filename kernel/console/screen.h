/* Draws the status screen. These functions copy their strings, and do nothing without a display. */
#pragma once

#include "console/display.h"

enum screen_state { SCREEN_WAITING, SCREEN_RUNNING, SCREEN_PASS, SCREEN_KNOWN, SCREEN_SKIP, SCREEN_FAIL };

void screen_init(const struct framebuffer *framebuffer);

/* Adds `line` to the machine description under the title. Lines after the fourth are ignored. */
void screen_add_machine_line(const char *line);

/* Adds or updates the suite `name`. `note` is a short string such as "12/14", or NULL. */
void screen_set_suite(const char *name, enum screen_state state, const char *note);

/* Sets the progress bar to `done` / `total`, and shows the test name `running`, which may be NULL. */
void screen_set_progress(u64 done, u64 total, const char *running);

/* Adds `line` to the list of failures. When the list is full, further failures are only counted. */
void screen_add_failure(const char *line);

/* Shows the verdict `result`, such as PASS or FAIL, in large letters, with `detail` wrapped below it. */
void screen_show_verdict(const char *result, const char *detail);
