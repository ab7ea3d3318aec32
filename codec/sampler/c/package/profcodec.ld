/* The bounds of the firmware's code, for PROFCODEC_TEXT_SECTION and PROFCODEC_FREERTOS_CONFIG.
 * Pass this file to the linker as an input, beside your own linker script and without -T. */
profcodec_text_start = ADDR(.text);
profcodec_text_end = ADDR(.text) + SIZEOF(.text);
