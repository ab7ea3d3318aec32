/* A weather station on FreeRTOS that profiles itself. A timer interrupt reads the sensor, one task
 * filters the readings, one formats reports, and one evaluates alarm rules.
 *
 * The profiler's part is three statements in main, and the last include of FreeRTOSConfig.h. */

#include "FreeRTOS.h"
#include "board.h"
#include "queue.h"
#include "station.h"
#include "task.h"

#ifndef RUN_SECONDS
#define RUN_SECONDS 10
#endif

#define SENSOR_HZ 2400
#define ZONE_COUNT 3
#define STACK_WORDS 1024

enum { RULES_PRIORITY = 1, REPORT_PRIORITY, FILTER_PRIORITY, PROFILER_PRIORITY };

static QueueHandle_t blocks;
static QueueHandle_t measurements;
static Measurement latest;

static void handle_sensor_interrupt(void) {
  static Block block;
  if (read_sensor(&block)) {
    BaseType_t has_woken_task = pdFALSE;
    xQueueSendFromISR(blocks, &block, &has_woken_task);
    portYIELD_FROM_ISR(has_woken_task);
  }
}

static void run_filter_task(void *parameter) {
  (void)parameter;
  board_start_device_interrupt(SENSOR_HZ, handle_sensor_interrupt);
  for (;;) {
    Block block;
    xQueueReceive(blocks, &block, portMAX_DELAY);
    const Measurement measurement = filter_block(&block);
    xQueueSend(measurements, &measurement, 0);
  }
}

static void run_report_task(void *parameter) {
  (void)parameter;
  for (;;) {
    Measurement measurement;
    xQueueReceive(measurements, &measurement, portMAX_DELAY);
    taskENTER_CRITICAL();
    latest = measurement;
    taskEXIT_CRITICAL();
    publish_report(&measurement);
  }
}

static void run_rules_task(void *parameter) {
  (void)parameter;
  while (xTaskGetTickCount() < RUN_SECONDS * configTICK_RATE_HZ) {
    taskENTER_CRITICAL();
    const Measurement measurement = latest;
    taskEXIT_CRITICAL();
    for (int zone = 0; zone < ZONE_COUNT; zone++) {
      check_rules(&measurement);
    }
    vTaskDelay(pdMS_TO_TICKS(1));
  }
  profcodec_stop();
  while (!profcodec_flush(board_write_uart, NULL)) {
    vTaskDelay(1);
  }
  board_exit(profcodec_get_dropped_count() == 0);
}

void vApplicationIdleHook(void) { __asm__ volatile("wfi"); }

int main(void) {
  const profcodec_config config = PROFCODEC_FREERTOS_CONFIG(BOARD_CLOCK_HZ);
  configASSERT(board_start_profiler(&config) == PROFCODEC_OK);
  profcodec_freertos_create_task(board_write_uart, NULL, PROFILER_PRIORITY);

  blocks = xQueueCreate(2, sizeof(Block));
  measurements = xQueueCreate(4, sizeof(Measurement));
  xTaskCreate(run_filter_task, "filter", STACK_WORDS, NULL, FILTER_PRIORITY, NULL);
  xTaskCreate(run_report_task, "report", STACK_WORDS, NULL, REPORT_PRIORITY, NULL);
  xTaskCreate(run_rules_task, "rules", STACK_WORDS, NULL, RULES_PRIORITY, NULL);
  vTaskStartScheduler();
  return 1;
}
