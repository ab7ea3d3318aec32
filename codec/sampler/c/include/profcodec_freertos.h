/* The FreeRTOS adapter of the profcodec sampler: tasks, their names and their stacks.
 * Include this at the end of FreeRTOSConfig.h, and compile profcodec_freertos.c with the kernel.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef PROFCODEC_FREERTOS_H
#define PROFCODEC_FREERTOS_H

/* These add the task number and the end of the stack to each task's control block. */
#undef configUSE_TRACE_FACILITY
#define configUSE_TRACE_FACILITY 1
#undef configRECORD_STACK_HIGH_ADDRESS
#define configRECORD_STACK_HIGH_ADDRESS 1

#ifndef __ASSEMBLER__

#include "profcodec.h"

/** A `profcodec_config` that samples at 1 kHz on a timer that counts at `timer_hz`. */
#define PROFCODEC_FREERTOS_CONFIG(timer_hz)                                                        \
  {                                                                                                \
    (timer_hz), 0, NULL, profcodec_text_start, profcodec_text_end, profcodec_freertos_get_task,    \
        profcodec_freertos_get_task_name, profcodec_freertos_get_stack_end, NULL, 0                \
  }

/**
 * Creates the task "profcodec", which passes the samples to `write`. Returns false if it cannot be
 * allocated. If `write` returns at once, as for a FIFO or DMA, choose a `priority` above the busy
 * tasks. If it waits for the link, choose the idle priority.
 */
PROFCODEC_EXTERN bool profcodec_freertos_create_task(profcodec_write_fn write, void *context,
                                                     unsigned priority);

/* The hooks of `profcodec_config`. */
PROFCODEC_EXTERN uint16_t profcodec_freertos_get_task(void);
PROFCODEC_EXTERN const char *profcodec_freertos_get_task_name(uint16_t task);
PROFCODEC_EXTERN size_t profcodec_freertos_get_stack_end(size_t sp);

/* The functions behind the macros below. */
PROFCODEC_EXTERN uint16_t profcodec_freertos_add_task(const char *name);
PROFCODEC_EXTERN void profcodec_freertos_remove_task(uint16_t task);
PROFCODEC_EXTERN void profcodec_freertos_switch_task(uint16_t task, const void *stack_start,
                                                     const void *stack_end);
PROFCODEC_EXTERN void profcodec_freertos_handle_tick(void);

/* If another tracer defines the kernel's trace macros, define PROFCODEC_FREERTOS_NO_TRACE_MACROS,
 * and use each of these in the macro of the same name. */
#define PROFCODEC_TRACE_TASK_CREATE(tcb)                                                           \
  ((tcb)->uxTaskNumber = profcodec_freertos_add_task((tcb)->pcTaskName))
#define PROFCODEC_TRACE_TASK_DELETE(tcb) profcodec_freertos_remove_task((uint16_t)(tcb)->uxTaskNumber)
#define PROFCODEC_TRACE_TASK_SWITCHED_IN()                                                         \
  profcodec_freertos_switch_task((uint16_t)pxCurrentTCB->uxTaskNumber, pxCurrentTCB->pxStack,      \
                                 pxCurrentTCB->pxEndOfStack)
#ifdef __riscv
#define PROFCODEC_TRACE_TASK_INCREMENT_TICK() profcodec_freertos_handle_tick()
#else
#define PROFCODEC_TRACE_TASK_INCREMENT_TICK() ((void)0)
#endif

#ifndef PROFCODEC_FREERTOS_NO_TRACE_MACROS
#if defined(traceTASK_CREATE) || defined(traceTASK_DELETE) || defined(traceTASK_SWITCHED_IN) ||    \
    (defined(__riscv) && defined(traceTASK_INCREMENT_TICK))
#error "profcodec needs trace macros that are already defined: include profcodec_freertos.h in FreeRTOSConfig.h, and see PROFCODEC_FREERTOS_NO_TRACE_MACROS"
#endif
#define traceTASK_CREATE(tcb) PROFCODEC_TRACE_TASK_CREATE(tcb)
#define traceTASK_DELETE(tcb) PROFCODEC_TRACE_TASK_DELETE(tcb)
#define traceTASK_SWITCHED_IN() PROFCODEC_TRACE_TASK_SWITCHED_IN()
#ifdef __riscv
#define traceTASK_INCREMENT_TICK(count) PROFCODEC_TRACE_TASK_INCREMENT_TICK()
#endif
#endif

#endif /* __ASSEMBLER__ */

#endif /* PROFCODEC_FREERTOS_H */
