/* The profcodec sampler and stream encoder. docs/firmware-c.md is the guide.
 * Generated from codec/sampler/c/src by cbindgen. SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef PROFCODEC_H
#define PROFCODEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "profcodec_macros.h"

/**
 * The result of starting the profiler. After an error it takes no samples, and
 * `profcodec_drain` tells the host the cause.
 */
typedef enum {
  /**
   * The profiler has started.
   */
  PROFCODEC_OK = 0,
  /**
   * `code_start` and `code_end` are not the bounds of 1 byte to 16 MiB of code.
   */
  PROFCODEC_INVALID_CODE_RANGE = 1,
  /**
   * `clock_hz` is 0, the period is shorter than 8 ticks, or `set_timer` is missing.
   */
  PROFCODEC_INVALID_TIMER = 2,
  /**
   * One and a half periods exceed the timer's range.
   */
  PROFCODEC_PERIOD_TOO_LONG = 3,
} profcodec_status;

/**
 * What the profiler needs to know about the firmware. `set_timer`, `get_ticks`, `task` and
 * `stack_end` run in the sampling interrupt.
 */
typedef struct {
  /**
   * The sampling timer's ticks in a second.
   */
  uint32_t clock_hz;
  /**
   * Its ticks in a sampling period. 0 stands for `clock_hz / 1000`, which samples at 1 kHz.
   */
  uint32_t period_ticks;
  /**
   * For `profcodec_start` only: clears the timer's interrupt, and makes its next interval `ticks`
   * long. With `get_ticks`, the interval must start at this call; the profiler restarts SysTick
   * itself.
   */
  void (*set_timer)(uint32_t ticks);
  /**
   * The start of the `.text` section. Its checksum tells the host which ELF file to accept, and
   * only return addresses in its first 4 MB are found. See `PROFCODEC_TEXT_SECTION`.
   */
  const void *code_start;
  /**
   * The end of that section.
   */
  const void *code_end;
  /**
   * Returns the number of the running task. May be NULL.
   */
  uint16_t (*task)(void);
  /**
   * Returns the name of a task from 0 to 510, or NULL if there is no such task. May be NULL.
   */
  const char *(*task_name)(uint16_t task);
  /**
   * Returns the end of the stack that `sp` points into, or 0 if that is not known. All memory
   * between the two must be readable. With it, stacks are whole with or without frame pointers.
   * If it is NULL, a sample has at most one caller.
   */
  size_t (*stack_end)(size_t sp);
  /**
   * For `profcodec_start` only: returns a free-running 32-bit up-count at `clock_hz`. If it is
   * NULL, time with interrupts masked is undercounted.
   */
  uint32_t (*get_ticks)(void);
  /**
   * The most words of each stack that the interrupt reads, up to 2040. 0 stands for 1024.
   */
  uint32_t max_scan_words;
} profcodec_config;

/**
 * Where a [`CompareTimer`]'s registers are. Each is accessed as a 32-bit word.
 */
typedef struct {
  /**
   * The address of the counter.
   */
  size_t counter;
  /**
   * The address to which a 1 is written to latch the count into `counter`, as on an nRF; or 0.
   */
  size_t capture;
  /**
   * The address of the compare register.
   */
  size_t compare;
  /**
   * The address of the register that clears the compare interrupt.
   */
  size_t clear;
  /**
   * The value that clears it.
   */
  uint32_t clear_value;
  /**
   * The counter's maximum, such as `0xffff` or `0xffff_ffff`.
   */
  uint32_t counter_max;
  /**
   * The timer's IRQ number, which is enabled in the NVIC on Cortex-M.
   */
  uint32_t irq;
} profcodec_compare_registers;

/**
 * Turns samples into packets. Set it up with `profcodec_encoder_init`.
 *
 * A `push` returns false when the encoder is full: send some of what is pending, and try again.
 */
typedef struct {
  uint32_t opaque[110];
} profcodec_encoder;

/**
 * Which firmware is running, and how it samples.
 */
typedef struct {
  /**
   * 1 for Cortex-M, 2 for RISC-V.
   */
  uint32_t architecture;
  /**
   * Where the `.text` section starts.
   */
  uint32_t code_start;
  /**
   * Its length in bytes.
   */
  uint32_t code_len;
  /**
   * Its `profcodec_crc32`.
   */
  uint32_t code_crc;
  /**
   * The sampling timer's ticks in a second.
   */
  uint32_t clock_hz;
  /**
   * Its ticks in a sampling period.
   */
  uint32_t period_ticks;
} profcodec_header;

/**
 * One call-stack sample.
 */
typedef struct {
  /**
   * The sampling period that it fell in, counted from 0.
   */
  uint32_t time;
  /**
   * The running task.
   */
  uint16_t task;
  /**
   * The interrupt being handled, or 0.
   */
  uint16_t interrupt;
  /**
   * The program counter.
   */
  uint32_t pc;
  /**
   * The link register.
   */
  uint32_t link;
  /**
   * The return addresses along the frame-pointer chain, innermost first. May be NULL.
   */
  const uint32_t *callers;
  /**
   * How many there are.
   */
  size_t caller_count;
} profcodec_sample;

/**
 * Sends up to `len` bytes, and returns how many it took. Return 0 to be called again later.
 */
typedef size_t (*profcodec_write_fn)(void *context, const uint8_t *bytes, size_t len);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

#if defined(__arm__)
/**
 * Put this in the vector table as the handler of the sampling timer, or use `PROFCODEC_SAMPLE_ON`.
 * It samples only handlers of a lower priority.
 *
 * # Safety
 *
 * Only the processor may call it.
 */
void profcodec_timer_handler(void);
#endif

#if defined(__arm__)
/**
 * A `stack_end` hook for the main stack. It returns the initial stack pointer from the vector table
 * if `sp` is on that stack, or else 0.
 */
size_t profcodec_get_main_stack_end(size_t sp);
#endif

#if defined(__arm__)
/**
 * Starts the profiler and SysTick, where that is not the system's tick. `clock_hz` is the core's.
 *
 * # Safety
 *
 * Call it once. `config` is copied.
 */
profcodec_status profcodec_start_with_systick(const profcodec_config *config);
#endif

#if defined(__arm__)
/**
 * Starts the profiler on one compare channel of a free-running up-counter, and enables its IRQ.
 * The application starts the counter, and enables the compare interrupt in the peripheral.
 *
 * # Safety
 *
 * Call it once. `config` is copied, but `registers` must stay valid.
 */
profcodec_status profcodec_start_with_compare_timer(const profcodec_config *config,
                                                    const profcodec_compare_registers *registers);
#endif

#if defined(__arm__)
/**
 * Starts the profiler and Arm's dual timer (SP804 or CMSDK) at the address `base`, and enables `irq`.
 *
 * # Safety
 *
 * Call it once. `config` is copied.
 */
profcodec_status profcodec_start_with_dual_timer(const profcodec_config *config,
                                                 size_t base,
                                                 uint32_t irq);
#endif

/**
 * The CRC-32 of `len` bytes.
 *
 * # Safety
 *
 * They must be readable.
 */
uint32_t profcodec_crc32(const uint8_t *bytes, size_t len);

/**
 * Sets up an encoder for the firmware that `header` describes, and pushes that header.
 *
 * # Safety
 *
 * `encoder` must be writable.
 */
void profcodec_encoder_init(profcodec_encoder *encoder, const profcodec_header *header);

/**
 * Repeats the header. Do so about every 500 samples, for readers who join late.
 */
bool profcodec_encoder_push_header(profcodec_encoder *encoder, const profcodec_header *header);

/**
 * Names a task. Repeat it with the header.
 *
 * # Safety
 *
 * `name` must be a NUL-terminated string.
 */
bool profcodec_encoder_push_task_name(profcodec_encoder *encoder, uint16_t task, const char *name);

/**
 * Adds a sample. Periods between the previous sample and this one are reported as dropped.
 *
 * # Safety
 *
 * `sample->callers` must be NULL, or hold `sample->caller_count` addresses.
 */
bool profcodec_encoder_push_sample(profcodec_encoder *encoder, const profcodec_sample *sample);

/**
 * Finishes the open packet, so that everything pushed so far is pending.
 */
void profcodec_encoder_end_packet(profcodec_encoder *encoder);

/**
 * Points `*bytes` at the next bytes to send, and returns how many there are.
 */
size_t profcodec_encoder_pending(profcodec_encoder *encoder, const uint8_t **bytes);

/**
 * Reports that the first `count` pending bytes were sent.
 */
void profcodec_encoder_consume(profcodec_encoder *encoder, size_t count);

#if defined(__riscv)
/**
 * Starts the profiler on the machine timer, whose registers are at the addresses `mtime` and
 * `mtimecmp`, and sets `mie.MTIE`. The application sets `mstatus.MIE`, and points `mtvec` at an
 * entry from `PROFCODEC_DEFINE_TRAP_ENTRY`.
 *
 * # Safety
 *
 * Call it once. `config` is copied.
 */
profcodec_status profcodec_start_with_machine_timer(const profcodec_config *config,
                                                    size_t mtime,
                                                    size_t mtimecmp);
#endif

#if defined(__riscv)
/**
 * Call this after writing a deadline of your own to `mtimecmp`. Your trap handler gets the timer
 * interrupt at that deadline, and sampling goes on until then. The FreeRTOS adapter calls it.
 */
void profcodec_share_machine_timer(void);
#endif

#if defined(__riscv)
/**
 * A complete trap handler that takes a sample, for a timer that has a vector of its own.
 *
 * # Safety
 *
 * Only the processor may call it.
 */
void profcodec_timer_handler(void);
#endif

#if defined(__riscv)
/**
 * Runs `handler` with only the sampling interrupt enabled, so that it is sampled. RISC-V masks
 * interrupts in a trap handler, whose time otherwise has no stacks.
 *
 * # Safety
 *
 * Call it from a trap that came through `PROFCODEC_DEFINE_TRAP_ENTRY`, with interrupts disabled.
 */
void profcodec_run_handler(void (*handler)(void));
#endif

/**
 * Starts the profiler on a timer of your own: takes the checksum of the code, and calls
 * `set_timer` for the first interval. Enable the timer and its interrupt after this. The
 * `profcodec_start_with` functions need no timer code.
 *
 * # Safety
 *
 * The sampling interrupt must not be enabled yet. `config` is copied.
 */
profcodec_status profcodec_start(const profcodec_config *config);

/**
 * Stops taking samples. The timer keeps running, so the host knows the length of the pause.
 */
void profcodec_stop(void);

/**
 * Takes samples again after `profcodec_stop`.
 */
void profcodec_resume(void);

/**
 * Returns how many periods have no sample because the queue was full. It wraps.
 */
uint32_t profcodec_get_dropped_count(void);

/**
 * Takes a sample, where your own code is the interrupt's entry. `link` is `lr` or `ra`, `fp` is
 * `r7` or `s0`, and `sp` is the stack pointer before the interrupt. `interrupt` is the number of
 * the interrupt that the sampled code was itself handling, or 0.
 *
 * # Safety
 *
 * The registers must be those of the interrupted code.
 */
void profcodec_take_sample(uint32_t pc, uint32_t link, size_t sp, size_t fp, uint16_t interrupt);

/**
 * Encodes the queued samples, and passes each full packet to `write`. Call it every few
 * milliseconds; if it is called less often, or `write` cannot keep up, the profiler lowers its rate.
 * Returns whether the stream is between packets, where other output does no harm.
 */
bool profcodec_drain(profcodec_write_fn write,
                     void *context);

/**
 * Like `profcodec_drain`, but sends the last samples too. Returns false, and must be called again,
 * if `write` returned 0 or another task is draining.
 */
bool profcodec_flush(profcodec_write_fn write, void *context);

/**
 * The flight recorder: like `profcodec_drain`, but keeps the latest samples in `memory`. A raw
 * copy of that, or of all RAM, opens as a capture. Returns false if `size` is under 1048 bytes.
 *
 * # Safety
 *
 * `memory` must be `size` bytes that start as zeros, as in `static uint32_t recorder[1024]`.
 */
bool profcodec_record(uint32_t *memory, size_t size);

/**
 * Like `profcodec_record`, but keeps the last samples too, even if it has interrupted that
 * function. Call it in a fault handler.
 *
 * # Safety
 *
 * As for `profcodec_record`.
 */
bool profcodec_record_all(uint32_t *memory, size_t size);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* PROFCODEC_H */
