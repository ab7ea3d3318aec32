/* Evaluates alarm rules with a recursive-descent parser. A rule fires if its value is positive. */

#include <stdlib.h>
#include <string.h>

#include "station.h"

typedef struct {
  const char *text;
  const Measurement *measurement;
} Parser;

static const char *const RULES[] = {
    "wind - 7000",
    "(gust * 12 + wind) / 2 - (4100 + 3 * 250)",
    "((wind - 6120) * (wind - 6120)) / (gust + 1) - 90000",
    "2 * (gust - (wind / 64 + (15 - (gust / (2 + 6)))))",
};

unsigned alarm_count;

long parse_sum(Parser *parser);

bool accept_token(Parser *parser, const char *token) {
  const size_t len = strlen(token);
  parser->text += strspn(parser->text, " ");
  if (strncmp(parser->text, token, len) != 0) {
    return false;
  }
  parser->text += len;
  return true;
}

long parse_operand(Parser *parser) {
  if (accept_token(parser, "(")) {
    const long value = parse_sum(parser);
    accept_token(parser, ")");
    return value;
  }
  if (accept_token(parser, "wind")) {
    return parser->measurement->median;
  }
  if (accept_token(parser, "gust")) {
    return (long)parser->measurement->gust;
  }
  char *end;
  const long value = strtol(parser->text, &end, 10);
  parser->text = end;
  return value;
}

long parse_product(Parser *parser) {
  long value = parse_operand(parser);
  for (;;) {
    if (accept_token(parser, "*")) {
      value *= parse_operand(parser);
    } else if (accept_token(parser, "/")) {
      const long divisor = parse_operand(parser);
      value = divisor != 0 ? value / divisor : 0;
    } else {
      return value;
    }
  }
}

long parse_sum(Parser *parser) {
  long value = parse_product(parser);
  for (;;) {
    if (accept_token(parser, "+")) {
      value += parse_product(parser);
    } else if (accept_token(parser, "-")) {
      value -= parse_product(parser);
    } else {
      return value;
    }
  }
}

void check_rules(const Measurement *measurement) {
  for (size_t index = 0; index < sizeof RULES / sizeof RULES[0]; index++) {
    Parser parser = {RULES[index], measurement};
    alarm_count += parse_sum(&parser) > 0;
  }
}
