MEMORY {
  FLASH : ORIGIN = 0x80000000, LENGTH = 256K
  RAM   : ORIGIN = 0x80400000, LENGTH = 64K
}

REGION_ALIAS("REGION_TEXT", FLASH);
REGION_ALIAS("REGION_RODATA", FLASH);
REGION_ALIAS("REGION_DATA", RAM);
REGION_ALIAS("REGION_BSS", RAM);
REGION_ALIAS("REGION_HEAP", RAM);
REGION_ALIAS("REGION_STACK", RAM);

/* riscv-rt does not place this. Left alone, it would follow any code in RAM, and never be loaded. */
SECTIONS {
  .init.rust : { *(.init.rust) } > REGION_TEXT
} INSERT AFTER .text;
