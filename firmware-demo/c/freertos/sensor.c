/* A simulated anemometer, and the filter for its readings. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "station.h"

#define OVERSAMPLING 48

static uint32_t generate_noise(void) {
  static uint32_t state = 1;
  state ^= state << 13;
  state ^= state >> 17;
  state ^= state << 5;
  return state;
}

bool read_sensor(Block *block) {
  static unsigned index;
  uint32_t sum = 0;
  for (unsigned conversion = 0; conversion < OVERSAMPLING; conversion++) {
    sum += generate_noise() & 0xff;
  }
  block->readings[index] = (int16_t)sum;
  index = (index + 1) % BLOCK_LEN;
  block->sequence += index == 0;
  return index == 0;
}

static int compare_readings(const void *first, const void *second) {
  return *(const int16_t *)first - *(const int16_t *)second;
}

/* The window is a variable-length array, so this frame's size is known only at run time. */
int32_t find_median(const int16_t *readings, size_t count) {
  int16_t window[count];
  memcpy(window, readings, sizeof window);
  qsort(window, count, sizeof window[0], compare_readings);
  return window[count / 2];
}

float measure_gust(const Block *block, int32_t median) {
  float energy = 0;
  for (unsigned index = 0; index < BLOCK_LEN; index += 4) {
    const float deviation = (float)(block->readings[index] - median);
    energy += deviation * deviation * sinf(3.14159265f * (float)index / BLOCK_LEN);
  }
  return sqrtf(energy / BLOCK_LEN);
}

Measurement filter_block(const Block *block) {
  int32_t sum = 0;
  for (size_t count = BLOCK_LEN / 2; count <= BLOCK_LEN; count += BLOCK_LEN / 4) {
    sum += find_median(block->readings + BLOCK_LEN - count, count);
  }
  return (Measurement){block->sequence, sum / 3, measure_gust(block, sum / 3)};
}
