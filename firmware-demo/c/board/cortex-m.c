/* QEMU's Cortex-M boards. The architecture picks one: microbit for v6-M, mps2-an386 for v7-M, and
 * mps2-an505, in its secure state, for v8-M. */

#include "board.h"

#define INTERRUPT_ENABLE BOARD_REGISTER(0xe000e100)
#define INTERRUPT_PRIORITIES(irq) BOARD_REGISTER(0xe000e400 + (irq) / 4 * 4)
#define COPROCESSOR_ACCESS BOARD_REGISTER(0xe000ed88)

/* Below the sampling interrupt, and low enough to call FreeRTOS. */
#define DEVICE_PRIORITY 0x80u

static void (*device_handler)(void);

#ifdef __ARM_ARCH_6M__

#define SAMPLING_IRQ 8
#define DEVICE_IRQ 9
#define TIMER0 0x40008000
#define TIMER1 0x40009000
#define UART 0x40002000

static void start_timer(uint32_t base, uint32_t width_code) {
  BOARD_REGISTER(base + 0x508) = width_code;
  BOARD_REGISTER(base + 0x510) = 0;       /* PRESCALER */
  BOARD_REGISTER(base + 0x304) = 1 << 16; /* INTENSET: COMPARE0 */
  BOARD_REGISTER(base + 0x000) = 1;       /* TASKS_START */
}

profcodec_status board_start_profiler(const profcodec_config *config) {
  static const profcodec_compare_registers registers = {
      .counter = TIMER0 + 0x544,
      .capture = TIMER0 + 0x044,
      .compare = TIMER0 + 0x540,
      .clear = TIMER0 + 0x140,
      .clear_value = 0,
      .counter_max = UINT32_MAX,
      .irq = SAMPLING_IRQ,
  };
  start_timer(TIMER0, 3);
  return profcodec_start_with_compare_timer(config, &registers);
}

static void start_device_timer(uint32_t ticks) {
  BOARD_REGISTER(TIMER1 + 0x540) = ticks;
  BOARD_REGISTER(TIMER1 + 0x200) = 1; /* SHORTS: clear on COMPARE0 */
  start_timer(TIMER1, 0);
}

static void clear_device_interrupt(void) { BOARD_REGISTER(TIMER1 + 0x140) = 0; }

void board_init(void) {
  BOARD_REGISTER(UART + 0x500) = 4; /* ENABLE */
  BOARD_REGISTER(UART + 0x008) = 1; /* TASKS_STARTTX */
}

void board_write_byte(uint8_t byte) {
  BOARD_REGISTER(UART + 0x11c) = 0;
  BOARD_REGISTER(UART + 0x51c) = byte;
  while (BOARD_REGISTER(UART + 0x11c) == 0) {
  }
}

#else

#if __ARM_ARCH >= 8
#define TIMERS 0x50000000
#define UART 0x50200000
#define DEVICE_IRQ 4
#else
#define TIMERS 0x40000000
#define UART 0x40004000
#define DEVICE_IRQ 9
#endif
#define SAMPLING_IRQ (DEVICE_IRQ + 1)
#define TIMER1 (TIMERS + 0x1000)
#define DUAL_TIMER (TIMERS + 0x2000)

profcodec_status board_start_profiler(const profcodec_config *config) {
  return profcodec_start_with_dual_timer(config, DUAL_TIMER, SAMPLING_IRQ);
}

static void start_device_timer(uint32_t ticks) {
  BOARD_REGISTER(TIMER1 + 0x08) = ticks - 1;
  BOARD_REGISTER(TIMER1 + 0x00) = 0x9; /* count, and interrupt */
}

static void clear_device_interrupt(void) { BOARD_REGISTER(TIMER1 + 0x0c) = 1; }

void board_init(void) { BOARD_REGISTER(UART + 0x08) = 1; }

void board_write_byte(uint8_t byte) {
  while (BOARD_REGISTER(UART + 0x04) & 1) {
  }
  BOARD_REGISTER(UART + 0x00) = byte;
}

#endif

PROFCODEC_SAMPLE_ON(SamplingTimer_IRQHandler);

void DeviceTimer_IRQHandler(void) {
  clear_device_interrupt();
  device_handler();
}

void board_start_device_interrupt(uint32_t rate_hz, void (*handler)(void)) {
  device_handler = handler;
  INTERRUPT_PRIORITIES(DEVICE_IRQ) |= DEVICE_PRIORITY << (DEVICE_IRQ % 4 * 8);
  INTERRUPT_ENABLE = 1u << DEVICE_IRQ;
  start_device_timer(BOARD_CLOCK_HZ / rate_hz);
}

void board_exit(bool is_success) {
  /* Semihosting's SYS_EXIT, with the reason "application exit" or "run-time error". */
  register uint32_t operation __asm__("r0") = 0x18;
  register uint32_t reason __asm__("r1") = is_success ? 0x20026 : 0x20023;
  __asm__ volatile("bkpt 0xab" : : "r"(operation), "r"(reason));
  for (;;) {
  }
}

void board_start_program(void);

void Reset_Handler(void) {
#ifdef __ARM_FP
  COPROCESSOR_ACCESS = 0xf << 20;
  __asm__ volatile("dsb; isb");
#endif
  board_start_program();
}

void Default_Handler(void) { board_exit(false); }

void SVC_Handler(void) __attribute__((weak, alias("Default_Handler")));
void PendSV_Handler(void) __attribute__((weak, alias("Default_Handler")));
void SysTick_Handler(void) __attribute__((weak, alias("Default_Handler")));

extern char stack_top[];

#define EXCEPTION(number) [(number) - 1]
#define IRQ(number) EXCEPTION(16 + (number))

__attribute__((section(".vectors"), used)) static const struct {
  void *stack;
  void (*handlers[26])(void);
} vectors = {stack_top,
             {
                 EXCEPTION(1) = Reset_Handler,
                 EXCEPTION(2) = Default_Handler,
                 EXCEPTION(3) = Default_Handler,
                 EXCEPTION(11) = SVC_Handler,
                 EXCEPTION(14) = PendSV_Handler,
                 EXCEPTION(15) = SysTick_Handler,
                 IRQ(DEVICE_IRQ) = DeviceTimer_IRQHandler,
                 IRQ(SAMPLING_IRQ) = SamplingTimer_IRQHandler,
             }};
