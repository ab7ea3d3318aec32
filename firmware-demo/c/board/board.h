/* One interface to QEMU's boards, for the C demos. */

#ifndef BOARD_H
#define BOARD_H

#include "profcodec.h"

#define BOARD_REGISTER(address) (*(volatile uint32_t *)(address))

/* The rate of the sampling timer, and of FreeRTOS's tick timer. */
#if defined(__riscv)
#define BOARD_CLOCK_HZ 10000000
#elif defined(__ARM_ARCH_6M__)
#define BOARD_CLOCK_HZ 16000000
#elif __ARM_ARCH >= 8
#define BOARD_CLOCK_HZ 20000000
#else
#define BOARD_CLOCK_HZ 25000000
#endif

/* Starts the profiler on a timer other than the system's tick. */
profcodec_status board_start_profiler(const profcodec_config *config);

/* Calls `handler` from a device interrupt, `rate_hz` times a second. */
void board_start_device_interrupt(uint32_t rate_hz, void (*handler)(void));

/* A `profcodec_write_fn` for the UART. QEMU's takes every byte at once. */
size_t board_write_uart(void *context, const uint8_t *bytes, size_t len);

/* A `stack_end` hook for a program without tasks. */
size_t board_get_stack_end(size_t sp);

/* Ends QEMU. */
__attribute__((noreturn)) void board_exit(bool is_success);

/* Each board file defines these for startup.c. */
void board_init(void);
void board_write_byte(uint8_t byte);

#endif
