/* The FreeRTOS adapter of the profcodec sampler. See profcodec_freertos.h.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

#include "FreeRTOS.h"
#include "task.h"

#ifndef PROFCODEC_FREERTOS_H
#error "add #include \"profcodec_freertos.h\" at the end of FreeRTOSConfig.h"
#endif
#if defined(configNUMBER_OF_CORES) && configNUMBER_OF_CORES > 1
#error "the profcodec adapter supports configNUMBER_OF_CORES 1 only"
#endif

/* How many tasks have names. Any others are sampled under a number. */
#ifndef PROFCODEC_FREERTOS_MAX_TASKS
#define PROFCODEC_FREERTOS_MAX_TASKS 16
#endif

/* The stack of the task "profcodec", which includes that of its write function. */
#ifndef PROFCODEC_FREERTOS_STACK_WORDS
#define PROFCODEC_FREERTOS_STACK_WORDS (configMINIMAL_STACK_SIZE + 128)
#endif

/* The task's delay while no packet is waiting for the link. */
#define IDLE_DELAY_TICKS (pdMS_TO_TICKS(3) + 1)

/* Task n is at index n - 1; task 0 is the code before the scheduler starts. A name is a copy, so
 * that it can still be sent after its task is deleted. */
static struct {
  char name[configMAX_TASK_NAME_LEN];
  bool is_deleted;
} tasks[PROFCODEC_FREERTOS_MAX_TASKS];
static uint16_t task_count;

/* The stacks of the current task and the previous one. During a context switch the stack pointer
 * is still in the previous one. */
static volatile struct {
  size_t start;
  size_t end;
} stacks[2];
static volatile uint8_t current_stack_index;
static volatile uint16_t current_task;

static profcodec_write_fn write_function;

#ifdef __riscv

#ifdef configISR_STACK_SIZE_WORDS
#define MAX_ISR_STACK_LEN (configISR_STACK_SIZE_WORDS * sizeof(StackType_t))
#else
#define MAX_ISR_STACK_LEN 8192
#endif

extern const StackType_t xISRStackTop;
void freertos_risc_v_trap_handler(void);

PROFCODEC_DEFINE_TRAP_ENTRY(profcodec_freertos_trap_entry, freertos_risc_v_trap_handler);

static size_t get_trap_vector(void) {
  size_t vector;
  __asm__ volatile("csrr %0, mtvec" : "=r"(vector));
  return vector;
}

static void install_trap_entry(void) {
  if (get_trap_vector() == (size_t)freertos_risc_v_trap_handler) {
    __asm__ volatile("csrw mtvec, %0" : : "r"(profcodec_freertos_trap_entry));
  }
}

void profcodec_freertos_handle_tick(void) {
  /* With any other entry, the kernel would count the profiler's interrupts as ticks. */
  if (get_trap_vector() == (size_t)profcodec_freertos_trap_entry) {
    profcodec_share_machine_timer();
  }
}

static size_t get_handler_stack_end(size_t sp) {
  return xISRStackTop - sp <= MAX_ISR_STACK_LEN ? xISRStackTop : 0;
}

#else

static void install_trap_entry(void) {}

static size_t get_handler_stack_end(size_t sp) { return profcodec_get_main_stack_end(sp); }

#endif

static bool is_same_name(const char *first, const char *second) {
  while (*first != '\0' && *first == *second) {
    first++;
    second++;
  }
  return *first == *second;
}

/* The kernel calls this in a critical section. A task that replaces a deleted one of the same name
 * takes its number, so that a program that keeps creating tasks does not run out of names. */
uint16_t profcodec_freertos_add_task(const char *name) {
  for (uint16_t index = 0; index < task_count && index < PROFCODEC_FREERTOS_MAX_TASKS; index++) {
    if (tasks[index].is_deleted && is_same_name(tasks[index].name, name)) {
      tasks[index].is_deleted = false;
      return (uint16_t)(index + 1);
    }
  }
  if (task_count < PROFCODEC_FREERTOS_MAX_TASKS) {
    /* The volatile keeps the compiler from linking strcpy or memcpy for this loop. */
    volatile char *copy = tasks[task_count].name;
    for (size_t index = 0; index + 1 < configMAX_TASK_NAME_LEN && name[index] != '\0'; index++) {
      copy[index] = name[index];
    }
  }
  if (task_count < UINT16_MAX) {
    task_count++;
  }
  return task_count;
}

void profcodec_freertos_remove_task(uint16_t task) {
  if (task >= 1 && task <= PROFCODEC_FREERTOS_MAX_TASKS) {
    tasks[task - 1].is_deleted = true;
  }
}

/* The sampling interrupt can preempt this, so the bounds are valid after every store. */
void profcodec_freertos_switch_task(uint16_t task, const void *stack_start, const void *stack_end) {
  unsigned index = current_stack_index;
  if (current_task == 0) {
    install_trap_entry();
  }
  if (stacks[index].end != (size_t)stack_end || stacks[index].start != (size_t)stack_start) {
    index ^= 1;
    stacks[index].end = 0;
    stacks[index].start = (size_t)stack_start;
    stacks[index].end = (size_t)stack_end;
    current_stack_index = (uint8_t)index;
  }
  current_task = task;
}

uint16_t profcodec_freertos_get_task(void) { return current_task; }

const char *profcodec_freertos_get_task_name(uint16_t task) {
  const bool has_name = task >= 1 && task <= task_count && task <= PROFCODEC_FREERTOS_MAX_TASKS;
  return has_name ? tasks[task - 1].name : NULL;
}

size_t profcodec_freertos_get_stack_end(size_t sp) {
  for (unsigned age = 0; age < 2; age++) {
    const unsigned index = current_stack_index ^ age;
    const size_t end = stacks[index].end;
    if (sp <= end && sp >= stacks[index].start) {
      return end;
    }
  }
  return get_handler_stack_end(sp);
}

static void profcodec_drain_task(void *context) {
  for (;;) {
    vTaskDelay(profcodec_drain(write_function, context) ? IDLE_DELAY_TICKS : 1);
  }
}

bool profcodec_freertos_create_task(profcodec_write_fn write, void *context, unsigned priority) {
  write_function = write;
#if configSUPPORT_STATIC_ALLOCATION
  static StackType_t stack[PROFCODEC_FREERTOS_STACK_WORDS];
  static StaticTask_t task;
  return xTaskCreateStatic(profcodec_drain_task, "profcodec", PROFCODEC_FREERTOS_STACK_WORDS,
                           context, priority, stack, &task) != NULL;
#else
  return xTaskCreate(profcodec_drain_task, "profcodec", PROFCODEC_FREERTOS_STACK_WORDS, context,
                     priority, NULL) == pdPASS;
#endif
}
