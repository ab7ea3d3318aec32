# The FreeRTOS demo for QEMU's mps2-an386:  make run FREERTOS=/path/to/FreeRTOS-Kernel

FREERTOS ?= $(error set FREERTOS to the directory FreeRTOS-Kernel)
PORT = $(FREERTOS)/portable/GCC/ARM_CM4F

CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os -g -ffunction-sections
CFLAGS += -I. -I../board -I$(FREERTOS)/include -I$(PORT)
LDFLAGS = -nostartfiles --specs=nosys.specs -L../board -Tmps2-an386.ld -Wl,--gc-sections
SOURCES = main.c sensor.c report.c rules.c ../board/startup.c ../board/cortex-m.c $(PORT)/port.c
SOURCES += $(addprefix $(FREERTOS)/,tasks.c queue.c list.c portable/MemMang/heap_4.c)
LDLIBS = -lm

# The profiler's part.
PROFCODEC ?= ../..
CFLAGS += -I$(PROFCODEC)/include
SOURCES += $(PROFCODEC)/profcodec_freertos.c
LDLIBS += $(PROFCODEC)/thumbv7em-none-eabihf/libprofcodec.a $(PROFCODEC)/profcodec.ld

firmware.elf: $(SOURCES) $(wildcard *.h ../board/*)
	$(CC) $(CFLAGS) $(LDFLAGS) $(SOURCES) $(LDLIBS) -o $@

run: firmware.elf
	qemu-system-arm -M mps2-an386 -display none -icount shift=5,sleep=off -semihosting \
	  -serial file:capture.bin -kernel firmware.elf

.PHONY: run
