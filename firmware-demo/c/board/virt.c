/* QEMU's RISC-V virt machine. The real-time clock's alarm is the device interrupt. */

#include "board.h"

#define MTIME 0x0200bff8
#define MTIMECMP 0x02004000
#define TEST_DEVICE BOARD_REGISTER(0x00100000)

#define RTC_NS_LOW BOARD_REGISTER(0x00101000)
#define RTC_NS_HIGH BOARD_REGISTER(0x00101004)
#define RTC_ALARM_LOW BOARD_REGISTER(0x00101008)
#define RTC_ALARM_HIGH BOARD_REGISTER(0x0010100c)
#define RTC_INTERRUPT_ENABLE BOARD_REGISTER(0x00101010)
#define RTC_INTERRUPT_CLEAR BOARD_REGISTER(0x0010101c)

#define RTC_SOURCE 11
#define PLIC_RTC_PRIORITY BOARD_REGISTER(0x0c000000 + 4 * RTC_SOURCE)
#define PLIC_ENABLE BOARD_REGISTER(0x0c002000)
#define PLIC_CLAIM BOARD_REGISTER(0x0c200004)

#define UART_DATA (*(volatile uint8_t *)0x10000000)
#define UART_STATUS (*(volatile uint8_t *)0x10000005)

#define MIE_EXTERNAL (1 << 11)

static void (*device_handler)(void);
static uint64_t alarm_ns;
static uint32_t alarm_period_ns;

static void set_next_alarm(void) {
  alarm_ns += alarm_period_ns;
  RTC_ALARM_HIGH = (uint32_t)(alarm_ns >> 32);
  RTC_ALARM_LOW = (uint32_t)alarm_ns;
}

static void handle_device_interrupt(void) {
  const uint32_t source = PLIC_CLAIM;
  RTC_INTERRUPT_CLEAR = 1;
  set_next_alarm();
  device_handler();
  PLIC_CLAIM = source;
}

#ifdef BOARD_HAS_FREERTOS

void freertos_risc_v_trap_handler(void);
#define TRAP_VECTOR freertos_risc_v_trap_handler

void freertos_risc_v_application_interrupt_handler(void) {
  profcodec_run_handler(handle_device_interrupt);
}

void freertos_risc_v_application_exception_handler(void) { board_exit(false); }

#else

__attribute__((interrupt("machine"), used)) void handle_trap(void) {
  long cause;
  __asm__ volatile("csrr %0, mcause" : "=r"(cause));
  if (cause >= 0) {
    board_exit(false);
  }
  profcodec_run_handler(handle_device_interrupt);
}

PROFCODEC_DEFINE_TRAP_ENTRY(trap_entry, handle_trap);
#define TRAP_VECTOR trap_entry

#endif

profcodec_status board_start_profiler(const profcodec_config *config) {
  return profcodec_start_with_machine_timer(config, MTIME, MTIMECMP);
}

void board_start_device_interrupt(uint32_t rate_hz, void (*handler)(void)) {
  device_handler = handler;
  alarm_period_ns = 1000000000 / rate_hz;
  alarm_ns = RTC_NS_LOW;
  alarm_ns |= (uint64_t)RTC_NS_HIGH << 32;
  set_next_alarm();
  RTC_INTERRUPT_ENABLE = 1;
  PLIC_RTC_PRIORITY = 1;
  PLIC_ENABLE = 1 << RTC_SOURCE;
  __asm__ volatile("csrs mie, %0" : : "r"(MIE_EXTERNAL));
}

void board_init(void) {
  __asm__ volatile("csrw mtvec, %0" : : "r"(TRAP_VECTOR));
#ifndef BOARD_HAS_FREERTOS
  __asm__ volatile("csrsi mstatus, 8");
#endif
}

void board_write_byte(uint8_t byte) {
  while (!(UART_STATUS & 0x20)) {
  }
  UART_DATA = byte;
}

void board_exit(bool is_success) {
  TEST_DEVICE = is_success ? 0x5555 : 0x13333;
  for (;;) {
  }
}

/* picolibc keeps errno in thread-local storage, which the linker script puts among the data. */
__attribute__((naked, section(".vectors"), used)) void Reset_Handler(void) {
  __asm__("la sp, stack_top\n"
          "la tp, tls_start\n"
          "call board_start_program");
}
