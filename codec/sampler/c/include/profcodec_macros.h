/* Set-up macros for the profcodec sampler. Include profcodec.h, which includes this.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef PROFCODEC_MACROS_H
#define PROFCODEC_MACROS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define PROFCODEC_EXTERN extern "C"
#else
#define PROFCODEC_EXTERN extern
#endif

/* profcodec.ld defines these. Pass that file to the linker as if it were an object file. */
PROFCODEC_EXTERN const char profcodec_text_start[];
PROFCODEC_EXTERN const char profcodec_text_end[];

/** The fields `code_start` and `code_end` of a `profcodec_config`, for the section `.text`. */
#define PROFCODEC_TEXT_SECTION .code_start = profcodec_text_start, .code_end = profcodec_text_end

/**
 * Replaces the default queue of 156 words. Use it at file scope, in one source file of the
 * application. A sample takes 4 words, and about 1.5 for each frame.
 */
#define PROFCODEC_DEFINE_QUEUE(words)                                                              \
  typedef char profcodec_queue_must_have_16_to_32767_words[(words) >= 16 && (words) < 32768 ? 1 : -1]; \
  PROFCODEC_EXTERN uint32_t profcodec_queue[];                                                     \
  PROFCODEC_EXTERN const size_t profcodec_queue_len;                                               \
  uint32_t profcodec_queue[words];                                                                 \
  const size_t profcodec_queue_len = (words)

#if defined(__arm__)

#if defined(__ARM_ARCH_6M__)
#define PROFCODEC_ARCHITECTURE "armv6m"
#elif defined(__ARM_ARCH_8M_BASE__)
#define PROFCODEC_ARCHITECTURE "armv8m_base"
#elif __ARM_ARCH >= 8
#define PROFCODEC_ARCHITECTURE "armv8m_main"
#else
#define PROFCODEC_ARCHITECTURE "armv7m"
#endif

/**
 * Defines `handler`, the sampling timer's function in the vector table, such as `TIM2_IRQHandler`.
 * Use it at file scope. If the linker then misses `profcodec_timer_handler_armv...`, the archive is
 * for another processor.
 */
#define PROFCODEC_SAMPLE_ON(handler)                                                               \
  PROFCODEC_EXTERN void handler(void);                                                             \
  __attribute__((naked)) void handler(void) {                                                      \
    __asm__("ldr r0, =profcodec_timer_handler_" PROFCODEC_ARCHITECTURE "\n"                        \
            "bx r0\n"                                                                              \
            ".ltorg");                                                                             \
  }                                                                                                \
  PROFCODEC_EXTERN void profcodec_timer_handler(void)

#elif defined(__riscv)

/**
 * Defines `entry`, a trap entry for `mtvec` in direct mode. It handles the profiler's machine-timer
 * interrupts, and jumps to the trap handler `next` for every other trap. Use it at file scope.
 */
#define PROFCODEC_DEFINE_TRAP_ENTRY(entry, next)                                                   \
  PROFCODEC_EXTERN void entry(void);                                                               \
  __attribute__((naked, aligned(256))) void entry(void) {                                          \
    __asm__("addi sp, sp, -16\n"                                                                   \
            "sw t0, 0(sp)\n"                                                                       \
            "jal t0, profcodec_route_trap\n"                                                       \
            "lw t0, 0(sp)\n"                                                                       \
            "addi sp, sp, 16\n"                                                                    \
            "j " #next);                                                                           \
  }                                                                                                \
  PROFCODEC_EXTERN void profcodec_timer_handler(void)

#endif

#endif /* PROFCODEC_MACROS_H */
