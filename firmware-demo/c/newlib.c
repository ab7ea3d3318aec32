/* A superloop over newlib: qsort on a variable-length array, and sinf and snprintf under recursion. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "board.h"

#define NOINLINE __attribute__((noinline))

static volatile float sink;

static int compare(const void *first, const void *second) {
  return *(const int *)first - *(const int *)second;
}

NOINLINE void sort_values(int count) {
  static unsigned seed = 1;
  int values[count];
  for (int index = 0; index < count; index++) {
    seed = seed * 1103515245 + 12345;
    values[index] = (int)(seed >> 16);
  }
  qsort(values, (size_t)count, sizeof values[0], compare);
  sink = (float)values[0];
}

NOINLINE void format_value(int value) {
  char text[64];
  snprintf(text, sizeof text, "%d %s %.3f", value, "abc", value * 0.37);
  sink = (float)strlen(text);
}

NOINLINE float sum_wave(int phase) {
  float sum = 0;
  for (int index = 0; index < 20; index++) {
    sum += sinf((float)phase + (float)index * 0.3f);
  }
  return sum;
}

NOINLINE void descend(int depth, int value) {
  if (depth == 0) {
    sink = sum_wave(value);
    format_value(value);
  } else {
    descend(depth - 1, value + 1);
  }
  sink = (float)depth;
}

int main(void) {
  const profcodec_config config = {
      .clock_hz = BOARD_CLOCK_HZ, PROFCODEC_TEXT_SECTION, .stack_end = board_get_stack_end};
  board_start_profiler(&config);
  for (int round = 0; round < 6000; round++) {
    sort_values(20 + round % 30);
    descend(round % 8, round);
    profcodec_drain(board_write_uart, NULL);
  }
  profcodec_stop();
  return !profcodec_flush(board_write_uart, NULL);
}
