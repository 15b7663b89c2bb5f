// These programs print, in order, the events that their calls must become: see history.describe.
#pragma once

#include <stdio.h>
#include <unistd.h>

#include "standin.h"

#define CALL(event, function, ...) (puts(#function " " event), function(__VA_ARGS__))
// A further row of the call before.
#define PART(event) puts(event)

#define STREAM ((void *)80)
#define OTHER_STREAM ((void *)90)

static inline void await_attach(void) {
  fclose(fopen("waiting", "w"));
  while (access("attached", F_OK)) usleep(1000);
  puts("--");
}
