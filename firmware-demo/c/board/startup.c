/* What the boards share: the C run-time's start, the heap and the UART. */

#include <string.h>

#include "board.h"

extern char data_start[], data_end[], data_load[], bss_start[], bss_end[], heap_end[], stack_top[];

int main(void);

void board_start_program(void) {
  memcpy(data_start, data_load, (size_t)(data_end - data_start));
  memset(bss_start, 0, (size_t)(bss_end - bss_start));
  board_init();
  board_exit(main() == 0);
}

size_t board_write_uart(void *context, const uint8_t *bytes, size_t len) {
  (void)context;
  for (size_t index = 0; index < len; index++) {
    board_write_byte(bytes[index]);
  }
  return len;
}

size_t board_get_stack_end(size_t sp) {
  return sp >= (size_t)heap_end && sp <= (size_t)stack_top ? (size_t)stack_top : 0;
}

#ifdef __riscv
#define _sbrk sbrk
#endif

void *_sbrk(ptrdiff_t increment) {
  static char *program_break = bss_end;
  if (increment > heap_end - program_break) {
    return (void *)-1;
  }
  program_break += increment;
  return program_break - increment;
}
