/* C firmware for QEMU's mps2-an386 that profiles itself. It spends 75% of its time under
 * filter_block and 25% under check_block, both of which do their work in mix.
 *
 * Then it starts again, as another program might, and sends a stack through the encoder alone. */

#include "profcodec.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define SYSTICK_VALUE REGISTER(0xe000e018)
#define COPROCESSOR_ACCESS REGISTER(0xe000ed88)
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)

#define CLOCK_HZ 25000000
#define KEEP_APART __attribute__((noipa))

extern const uint8_t text_start[], text_end[];
extern uint32_t bss_start[], bss_end[], stack_top[];

static size_t write_uart(void *context, const uint8_t *bytes, size_t len) {
    (void)context;
    for (size_t i = 0; i < len; i++) {
        while (UART_STATE & 1) {}
        UART_DATA = bytes[i];
    }
    return len;
}

static void set_timer(uint32_t ticks) { SYSTICK_RELOAD = ticks - 1; }

static const char *task_name(uint16_t task) { return task == 0 ? "superloop" : NULL; }

static const profcodec_config config = {
    .clock_hz = CLOCK_HZ,
    .period_ticks = CLOCK_HZ / 1000,
    .set_timer = set_timer,
    .code_start = text_start,
    .code_end = text_end,
    .task_name = task_name,
};

static volatile uint32_t result;

KEEP_APART static uint32_t mix(uint32_t value, uint32_t rounds) {
    while (rounds--) value = value * 33 ^ value >> 7;
    return value;
}

KEEP_APART static void filter_block(void) { result = mix(result, 9000); }

KEEP_APART static void check_block(void) { result = mix(result + 1, 3000); }

KEEP_APART static void send_one_sample(void) {
    const profcodec_header header = {
        .architecture = 1,
        .code_start = (uint32_t)text_start,
        .code_len = text_end - text_start,
        .code_crc = profcodec_crc32(text_start, text_end - text_start),
        .clock_hz = CLOCK_HZ,
        .period_ticks = CLOCK_HZ / 1000,
    };
    static profcodec_encoder encoder;
    static profcodec_sample sample;
    sample.task = 1;
    sample.pc = (uint32_t)send_one_sample;
    sample.link = (uint32_t)__builtin_return_address(0);

    profcodec_encoder_init(&encoder, &header);
    profcodec_encoder_push_task_name(&encoder, 1, "by hand");
    profcodec_encoder_push_sample(&encoder, &sample);
    profcodec_encoder_end_packet(&encoder);
    const uint8_t *bytes;
    for (size_t len; (len = profcodec_encoder_pending(&encoder, &bytes)) > 0;)
        profcodec_encoder_consume(&encoder, write_uart(NULL, bytes, len));
}

KEEP_APART static void run(void) {
    UART_CONTROL = 1;
    profcodec_start(&config);
    SYSTICK_VALUE = 0;
    SYSTICK_CONTROL = 7;
    for (int block = 0; block < 1500; block++) {
        filter_block();
        check_block();
        profcodec_drain(write_uart, NULL);
    }
    SYSTICK_CONTROL = 0;
    profcodec_flush(write_uart, NULL);
}

void reset(void) {
    for (volatile uint32_t *word = bss_start; word < bss_end; word++) *word = 0;
    COPROCESSOR_ACCESS = 0xf << 20;
    run();
    send_one_sample();
    /* Semihosting's request to exit with success. */
    __asm__ volatile("movs r0, #0x18; ldr r1, =0x20026; bkpt 0xab" ::: "r0", "r1");
    for (;;) {}
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {stack_top, {[0] = reset, [14] = profcodec_timer_handler}};
