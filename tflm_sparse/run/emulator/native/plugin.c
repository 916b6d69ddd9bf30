/* A QEMU plugin that counts which block of instructions follows which, between two addresses.
 *
 * Arguments: begin= and end=, and low= and high= to count the bytes loaded from a range. For each
 * span the file "spans" gets lines of "edge ADDRESS LENGTH ADDRESS LENGTH COUNT", then "end BYTES".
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
unsigned qemu_plugin_mem_size_shift(uint32_t);

int qemu_plugin_version = API_VERSION;

typedef struct block {
  uint64_t address;
  size_t length;
  struct edge *edges;
  struct block *next;
} block;

typedef struct edge {
  const block *to;
  uint64_t count;
  struct edge *next;
} edge;

static uint64_t begin, end, low, high, bytes_read;
static block *blocks, *previous; /* `previous` is null outside a span */
static FILE *spans;

static void *allocate(size_t bytes) {
  void *memory = calloc(1, bytes);
  if (!memory) abort();
  return memory;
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
  }
  fprintf(spans, "end %" PRIu64 "\n", bytes_read);
  fflush(spans);
  previous = NULL;
  bytes_read = 0;
}

static void on_block(unsigned cpu, void *data) {
  block *current = data;
  (void)cpu;
  if (!previous) {
    if (current->address == begin) previous = current;
  } else if (current->address == end) {
    end_span();
  } else {
    edge **link = &previous->edges;
    while (*link && (*link)->to != current) link = &(*link)->next;
    if (!*link) {
      *link = allocate(sizeof **link);
      (*link)->to = current;
    }
    ++(*link)->count;
    previous = current;
  }
}

static void on_access(unsigned cpu, uint32_t info, uint64_t address, void *data) {
  (void)cpu, (void)data;
  if (previous && low <= address && address < high) {
    bytes_read += 1u << qemu_plugin_mem_size_shift(info);
  }
}

static void on_translation(TRANSLATION_PARAMETERS) {
  block *b = allocate(sizeof *b);
  (void)unused;
  *b = (block){qemu_plugin_tb_vaddr(tb), qemu_plugin_tb_n_insns(tb), NULL, blocks};
  blocks = b;
  qemu_plugin_register_vcpu_tb_exec_cb(tb, on_block, NO_REGISTERS, b);
  for (size_t i = 0; low < high && i < b->length; ++i) {
    qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(tb, i), on_access, NO_REGISTERS,
                                     LOADS_AND_STORES, NULL);
  }
}

int qemu_plugin_install(uint64_t id, const void *info, int count, char **arguments) {
  (void)info;
  for (int i = 0; i < count; ++i) {
    sscanf(arguments[i], "begin=%" SCNu64, &begin);
    sscanf(arguments[i], "end=%" SCNu64, &end);
    sscanf(arguments[i], "low=%" SCNu64, &low);
    sscanf(arguments[i], "high=%" SCNu64, &high);
  }
  spans = fopen("spans", "w");
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation, NULL);
  return spans == NULL;
}
