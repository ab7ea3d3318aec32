/* The weather station's work. It knows nothing of FreeRTOS or the profiler. */

#ifndef STATION_H
#define STATION_H

#include <stdbool.h>
#include <stdint.h>

#define BLOCK_LEN 32

typedef struct {
  int16_t readings[BLOCK_LEN];
  uint32_t sequence;
} Block;

typedef struct {
  uint32_t sequence;
  int32_t median;
  float gust;
} Measurement;

/* Adds a reading to `block`, and returns whether that is now full. */
bool read_sensor(Block *block);

Measurement filter_block(const Block *block);

void publish_report(const Measurement *measurement);

void check_rules(const Measurement *measurement);

#endif
