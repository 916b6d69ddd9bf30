/* A QEMU plugin that counts which block of instructions follows which, between two addresses, and
 * the stalls that depend on addresses.
 *
 *   begin=, end=                 Where a span begins and ends.
 *   cut=                         Where a span may be cut in two, with the caches left as they are.
 *                                The file "cuts" has a byte for each visit, which is 1 to cut.
 *   low=, high=                  Count the bytes loaded from this range.
 *   flash=, flash_end=           Count cache misses in this range, with caches of
 *   code_lines=, constant_lines= so many lines, which are empty when a span begins.
 *
 * The file "sites" lists, as sorted 32-bit words, the instructions whose alignment matters. For each
 * span the file "spans" gets lines of "edge ADDRESS LENGTH ADDRESS LENGTH COUNT" and of
 * "stall ADDRESS EXTRA_TRANSFERS CODE_MISSES CONSTANT_MISSES", then "end BYTES".
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Debian ships no qemu-plugin.h, so these few calls are declared here. */
struct qemu_plugin_tb;
struct qemu_plugin_insn;
enum { NO_REGISTERS = 0, LOADS_AND_STORES = 3 };
#if API_VERSION < 7
#define TRANSLATION_PARAMETERS uint64_t unused, struct qemu_plugin_tb *tb
#else
#define TRANSLATION_PARAMETERS struct qemu_plugin_tb *tb, void *unused
#endif
/* Older versions have no third parameter, and ignore the argument. */
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(TRANSLATION_PARAMETERS), void *);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *, void (*)(unsigned, void *), int,
                                          void *);
void qemu_plugin_register_vcpu_mem_cb(struct qemu_plugin_insn *,
                                      void (*)(unsigned, uint32_t, uint64_t, void *), int, int,
                                      void *);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *, size_t);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *);
unsigned qemu_plugin_mem_size_shift(uint32_t);

int qemu_plugin_version = API_VERSION;

typedef struct block {
  uint64_t address, end;
  size_t length;
  uint64_t extra_transfers, code_misses, constant_misses;
  struct edge *edges;
  struct block *next;
} block;

typedef struct edge {
  const block *to;
  uint64_t count;
  struct edge *next;
} edge;

/* Every line of flash has one. Those in a cache form a ring, in the order of their last use. */
typedef struct line {
  struct line *older, *newer;
} line;

typedef struct {
  uint64_t capacity, held;
  line ring, *lines;
} cache;

static uint64_t begin, end, cut, low, high, flash, flash_end, bytes_read;
static cache code, constants;
static uint32_t *sites;
static size_t site_count;
static block *blocks, *previous; /* `previous` is null outside a span */
static FILE *spans, *cuts;

static void *allocate(size_t bytes) {
  void *memory = calloc(1, bytes);
  if (!memory) abort();
  return memory;
}

static void evict(cache *c, line *l) {
  l->older->newer = l->newer;
  l->newer->older = l->older;
  l->older = NULL;
  --c->held;
}

static void empty(cache *c) {
  if (!c->lines) c->lines = allocate(((flash_end - flash) / LINE_BYTES + 2) * sizeof(line));
  while (c->held) evict(c, c->ring.newer);
  c->ring.older = c->ring.newer = &c->ring;
}

/* Reads the addresses from `start` up to `stop`, and returns how many lines were not cached. */
static unsigned misses(cache *c, uint64_t start, uint64_t stop) {
  unsigned count = 0;
  line *const last = c->lines + (stop - 1 - flash) / LINE_BYTES;
  for (line *l = c->lines + (start - flash) / LINE_BYTES; l <= last; ++l) {
    if (l->older) {
      evict(c, l);
    } else {
      ++count;
      if (c->held == c->capacity) evict(c, c->ring.newer);
    }
    *l = (line){c->ring.older, &c->ring};
    c->ring.older = l->older->newer = l;
    ++c->held;
  }
  return count;
}

static void end_span(void) {
  for (block *from = blocks; from; from = from->next) {
    while (from->edges) {
      edge *e = from->edges;
      fprintf(spans, "edge %" PRIu64 " %zu %" PRIu64 " %zu %" PRIu64 "\n", from->address,
              from->length, e->to->address, e->to->length, e->count);
      from->edges = e->next;
      free(e);
    }
    if (from->extra_transfers || from->code_misses || from->constant_misses) {
      fprintf(spans, "stall %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", from->address,
              from->extra_transfers, from->code_misses, from->constant_misses);
      from->extra_transfers = from->code_misses = from->constant_misses = 0;
    }
  }
  fprintf(spans, "end %" PRIu64 "\n", bytes_read);
  bytes_read = 0;
}

static void on_block(unsigned cpu, void *data) {
  block *current = data;
  (void)cpu;
  if (!previous) {
    if (current->address != begin) return;
    previous = current;
    empty(&code);
    empty(&constants);
  } else if (current->address == end) {
    end_span();
    fflush(spans);
    previous = NULL;
  } else {
    if (current->address == cut && getc(cuts) == 1) end_span();
    edge **link = &previous->edges;
    while (*link && (*link)->to != current) link = &(*link)->next;
    if (!*link) {
      *link = allocate(sizeof **link);
      (*link)->to = current;
    }
    ++(*link)->count;
    if (flash <= current->address && current->end <= flash_end) {
      current->code_misses += misses(&code, current->address, current->end);
    }
    previous = current;
  }
}

/* An unaligned access is split into aligned halfwords and bytes. */
static void on_site(unsigned cpu, uint32_t info, uint64_t address, void *data) {
  (void)cpu, (void)data;
  if (address % 4 == 0 || !previous) return;
  const unsigned shift = qemu_plugin_mem_size_shift(info);
  previous->extra_transfers += shift == 2 ? 1 + address % 2 : shift == 1 ? address % 2 : 0;
}

static void on_access(unsigned cpu, uint32_t info, uint64_t address, void *data) {
  const int watched = low <= address && address < high;
  const int in_flash = flash <= address && address < flash_end;
  (void)cpu, (void)data;
  if (!previous || !(watched || in_flash)) return;
  const unsigned bytes = 1u << qemu_plugin_mem_size_shift(info);
  if (watched) bytes_read += bytes;
  if (in_flash) previous->constant_misses += misses(&constants, address, address + bytes);
}

static int compare_words(const void *a, const void *b) {
  const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
  return (left > right) - (left < right);
}

static void on_translation(TRANSLATION_PARAMETERS) {
  block *b = allocate(sizeof *b);
  (void)unused;
  b->address = qemu_plugin_tb_vaddr(tb);
  b->length = qemu_plugin_tb_n_insns(tb);
  b->next = blocks;
  blocks = b;
  qemu_plugin_register_vcpu_tb_exec_cb(tb, on_block, NO_REGISTERS, b);
  for (size_t i = 0; i < b->length; ++i) {
    struct qemu_plugin_insn *instruction = qemu_plugin_tb_get_insn(tb, i);
    const uint32_t address = (uint32_t)qemu_plugin_insn_vaddr(instruction);
    b->end = address + qemu_plugin_insn_size(instruction);
    if (bsearch(&address, sites, site_count, sizeof *sites, compare_words)) {
      qemu_plugin_register_vcpu_mem_cb(instruction, on_site, NO_REGISTERS, LOADS_AND_STORES, NULL);
    }
    if (low < high || flash < flash_end) {
      qemu_plugin_register_vcpu_mem_cb(instruction, on_access, NO_REGISTERS, LOADS_AND_STORES, NULL);
    }
  }
}

static int read_sites(void) {
  FILE *file = fopen("sites", "rb");
  if (!file || fseek(file, 0, SEEK_END)) return 0;
  site_count = (size_t)ftell(file) / sizeof *sites;
  sites = allocate((site_count + 1) * sizeof *sites);
  rewind(file);
  return fread(sites, sizeof *sites, site_count, file) == site_count && !fclose(file);
}

int qemu_plugin_install(uint64_t id, const void *info, int count, char **arguments) {
  (void)info;
  for (int i = 0; i < count; ++i) {
    sscanf(arguments[i], "begin=%" SCNu64, &begin);
    sscanf(arguments[i], "end=%" SCNu64, &end);
    sscanf(arguments[i], "cut=%" SCNu64, &cut);
    sscanf(arguments[i], "low=%" SCNu64, &low);
    sscanf(arguments[i], "high=%" SCNu64, &high);
    sscanf(arguments[i], "flash=%" SCNu64, &flash);
    sscanf(arguments[i], "flash_end=%" SCNu64, &flash_end);
    sscanf(arguments[i], "code_lines=%" SCNu64, &code.capacity);
    sscanf(arguments[i], "constant_lines=%" SCNu64, &constants.capacity);
  }
  spans = fopen("spans", "w");
  cuts = fopen("cuts", "rb");
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation, NULL);
  return !spans || !cuts || !read_sites();
}
