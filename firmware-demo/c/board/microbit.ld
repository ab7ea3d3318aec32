/* QEMU is told to give the micro:bit this much memory. A real one has 256 KB and 16 KB. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 512K
  RAM (rw)   : ORIGIN = 0x20000000, LENGTH = 128K
}

INCLUDE sections.ld
