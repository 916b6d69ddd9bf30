/* Everything but the vectors lies in one large RAM, which QEMU loads and zeroes. */
ENTRY(board_reset)
EXTERN(board_begin board_end)
PROVIDE(DebugLog = board_debug_log);
SECTIONS {
  .vectors VECTORS : { KEEP(*(.vectors)) }
  .filled MEMORY_START (NOLOAD) : { board_flash = .; *(.bss.board_flash) }
  .text ALIGN(4096) : { *(.text .text.*) }
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
  .ARM.exidx : { __exidx_start = .; *(.ARM.exidx*) __exidx_end = .; }
  .init_array : {
    board_constructors = .;
    KEEP(*(SORT(.init_array.*) .init_array))
    board_constructors_end = .;
  }
  board_flash_end = .;
  /* A page of its own: QEMU is slow to write to a page that holds code. */
  .data ALIGN(4096) : { *(.data .data.* .sdata .sdata.*) }
  .tdata : { board_thread = .; *(.tdata .tdata.*) }
  .tbss : { *(.tbss .tbss.*) }
  .bss : { . += SIZEOF(.tbss); *(.bss .bss.* .sbss .sbss.* COMMON) }
  .heap (NOLOAD) : ALIGN(16) { end = .; . += 4096; board_free = .; }

  board_stack_end = MEMORY_START + MEMORY_BYTES;
  board_stack = board_stack_end - 32K;
  board_free_end = board_stack;
  ASSERT(board_free <= board_free_end, "the program does not fit the emulated board's 16 MiB")
}
