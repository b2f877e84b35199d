/* Wraps QEMU's delivery of interrupts and exceptions in order to count them. */
#pragma once

#include <stdbool.h>

void on_exception(void *object);
bool on_interrupt(void *object, int requests);
