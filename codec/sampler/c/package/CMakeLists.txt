# The profcodec sampler. Set PROFCODEC_TARGET, add this directory with add_subdirectory, and link:
#
#   profcodec::sampler    the library, its headers and profcodec.ld
#   profcodec::freertos   the same, and the FreeRTOS adapter's source

cmake_minimum_required(VERSION 3.15)

set(archive "${CMAKE_CURRENT_LIST_DIR}/${PROFCODEC_TARGET}/libprofcodec.a")
if(NOT PROFCODEC_TARGET OR NOT EXISTS "${archive}")
  file(GLOB targets RELATIVE "${CMAKE_CURRENT_LIST_DIR}" "${CMAKE_CURRENT_LIST_DIR}/*-none-*")
  list(JOIN targets ", " targets)
  message(FATAL_ERROR "PROFCODEC_TARGET is \"${PROFCODEC_TARGET}\"; set it to one of: ${targets}")
endif()

add_library(profcodec::sampler INTERFACE IMPORTED GLOBAL)
target_include_directories(profcodec::sampler INTERFACE "${CMAKE_CURRENT_LIST_DIR}/include")
target_link_libraries(profcodec::sampler INTERFACE "${archive}" "${CMAKE_CURRENT_LIST_DIR}/profcodec.ld")

add_library(profcodec::freertos INTERFACE IMPORTED GLOBAL)
target_sources(profcodec::freertos INTERFACE "${CMAKE_CURRENT_LIST_DIR}/profcodec_freertos.c")
target_link_libraries(profcodec::freertos INTERFACE profcodec::sampler)
