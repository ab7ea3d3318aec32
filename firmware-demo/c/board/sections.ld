/* The sections of every board. The board's own script defines FLASH and RAM. */

ENTRY(Reset_Handler)

SECTIONS {
  .vectors : { KEEP(*(.vectors)) } > FLASH
  .text : { *(.text .text.*) } > FLASH
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx .ARM.exidx.*) } > FLASH
  .data : ALIGN(8) { data_start = .; *(.data .data.* .sdata .sdata.*) . = ALIGN(8); } > RAM AT > FLASH
  .tdata : { tls_start = .; *(.tdata .tdata.* .tbss .tbss.*) data_end = .; } > RAM AT > FLASH
  .bss (NOLOAD) : ALIGN(8) {
    bss_start = .;
    *(.sbss .sbss.* .bss .bss.* COMMON)
    . = ALIGN(8);
    bss_end = .;
  } > RAM
}

data_load = LOADADDR(.data);
stack_top = ORIGIN(RAM) + LENGTH(RAM);
heap_end = stack_top - 16K;
