/* Formats each measurement as a line of JSON with a checksum, and keeps the latest lines. */

#include <stdio.h>
#include <string.h>

#include "station.h"

#define LINE_LEN 112

char report_history[8][LINE_LEN];

uint32_t compute_checksum(const char *text) {
  uint32_t crc = UINT32_MAX;
  for (size_t index = 0, len = strlen(text); index < len; index++) {
    crc ^= (uint8_t)text[index];
    for (int bit = 0; bit < 8; bit++) {
      crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
  }
  return ~crc;
}

int format_report(char *line, const Measurement *measurement) {
  static uint64_t median_sum;
  median_sum += (uint64_t)measurement->median << 20;
  const uint64_t mean = median_sum / (measurement->sequence + 1ull) >> 20;
  return snprintf(line, LINE_LEN, "{\"sequence\":%lu,\"wind\":%ld,\"mean\":%lu,\"gust\":%.2f}",
                  (unsigned long)measurement->sequence, (long)measurement->median,
                  (unsigned long)mean, (double)measurement->gust);
}

void publish_report(const Measurement *measurement) {
  char line[LINE_LEN];
  const int len = format_report(line, measurement);
  snprintf(line + len, (size_t)(LINE_LEN - len), "*%08lx", (unsigned long)compute_checksum(line));
  memmove(report_history[1], report_history[0], sizeof report_history - LINE_LEN);
  memcpy(report_history[0], line, LINE_LEN);
}
