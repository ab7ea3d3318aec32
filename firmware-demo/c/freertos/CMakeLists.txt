# The FreeRTOS demo for QEMU's mps2-an386:
#   cmake -B build -DFREERTOS=/path/to/FreeRTOS-Kernel && cmake --build build

cmake_minimum_required(VERSION 3.15)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_C_FLAGS_INIT "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os -g -ffunction-sections")
project(firmware C)

if(NOT EXISTS "${FREERTOS}/tasks.c")
  message(FATAL_ERROR "set FREERTOS to the directory FreeRTOS-Kernel")
endif()
set(port "${FREERTOS}/portable/GCC/ARM_CM4F")

add_executable(firmware.elf
  main.c sensor.c report.c rules.c ../board/startup.c ../board/cortex-m.c "${port}/port.c"
  "${FREERTOS}/tasks.c" "${FREERTOS}/queue.c" "${FREERTOS}/list.c" "${FREERTOS}/portable/MemMang/heap_4.c")
target_include_directories(firmware.elf PRIVATE . ../board "${FREERTOS}/include" "${port}")
target_link_directories(firmware.elf PRIVATE ../board)
target_link_options(firmware.elf PRIVATE -nostartfiles --specs=nosys.specs -Tmps2-an386.ld -Wl,--gc-sections)
target_link_libraries(firmware.elf PRIVATE m)

# The profiler's part.
set(PROFCODEC_TARGET thumbv7em-none-eabihf)
add_subdirectory(../.. profcodec)
target_link_libraries(firmware.elf PRIVATE profcodec::freertos)
