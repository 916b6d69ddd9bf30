/* The port for the stock tflite-micro Python wheel, on x86-64 Linux.
 *
 * The wheel has no headers, and TfLiteContext differs between its releases, so the context stays
 * opaque here: tflm_sparse/run/host/wheel.py finds the wheel's exported helpers and fills tfs_wheel.
 * The few layouts assumed below are checked by tfs_wheel_register(), and by a known-answer run.
 */
#include <string.h>

#include "../operator/tfs_operator.h"

enum { OK, ERROR };           /* TfLiteStatus */
enum { BUILTIN_CUSTOM = 32 }; /* BuiltinOperator */

typedef struct {
  int size;
  int data[];
} int_array;

typedef struct {
  void *data;
  const int_array *dims;
  int type;
} eval_tensor;

typedef struct {
  const int_array *inputs, *outputs, *intermediates;
  void *user_data;
} node_head;

typedef void (*function)(void);

typedef struct {
  function init, free, prepare, invoke, reset;
  int32_t builtin_code;
  const char *custom_name;
} registration;

/* What Python found in the wheel. _Wheel in wheel.py mirrors it. */
struct {
  eval_tensor *(*eval_tensor)(void *context, int index);
  int (*request_scratch)(void *context, size_t bytes, int *index);
  void *(*scratch)(void *context, int index);
  void (*print)(const char *format, ...);
  const registration *(*find_op)(const void *resolver, const char *name);
  /* RegisterOp(), which returns its struct through a hidden first argument. */
  void (*register_op)(void *result, intptr_t init, intptr_t prepare, intptr_t invoke,
                      intptr_t free, intptr_t reset);
  const function *vtable; /* PythonOpsResolver's, from the start of its symbol */
  size_t vtable_words;
  int product;
} tfs_wheel;

static tfs_ints ints(const int_array *array) {
  return array ? (tfs_ints){array->size, array->data} : (tfs_ints){0, NULL};
}

tfs_tensor tfs_port_tensor(void *context, int index) {
  const eval_tensor *tensor = tfs_wheel.eval_tensor(context, index);
  return (tfs_tensor){tensor->data, ints(tensor->dims), tensor->type};
}

int tfs_port_request_scratch(void *context, size_t bytes) {
  int index;
  return tfs_wheel.request_scratch(context, bytes, &index) == OK ? index : -1;
}

void *tfs_port_scratch(void *context, int index) { return tfs_wheel.scratch(context, index); }

static tfs_node node_of(void *context, node_head *node) {
  return (tfs_node){context, ints(node->inputs), ints(node->outputs), &node->user_data};
}

static int report(const char *fault) {
  if (fault) tfs_wheel.print(TFS_OP_NAME ": %s", fault);
  return fault ? ERROR : OK;
}

static int prepare(void *context, node_head *head) {
  const tfs_node node = node_of(context, head);
  return report(tfs_prepare(&node));
}

static int invoke(void *context, node_head *head) {
  const tfs_node node = node_of(context, head);
  return report(tfs_invoke(&node, (tfs_product)tfs_wheel.product, NULL));
}

static const registration *find_op(const void *resolver, const char *name) {
  static const registration ours = {
      NULL, NULL, (function)prepare, (function)invoke, NULL, BUILTIN_CUSTOM, TFS_OP_NAME};
  return strcmp(name, TFS_OP_NAME) ? tfs_wheel.find_op(resolver, name) : &ours;
}

/* Has the wheel lay out five numbered callbacks, and looks at one of its own custom ops. */
static int registration_matches(const void *resolver) {
  static const intptr_t numbered[] = {1, 2, 3, 4, 5};
  enum { WORDS = 64, UNTOUCHED = -1 };
  intptr_t probe[WORDS];
  memset(probe, UNTOUCHED, sizeof probe);
  tfs_wheel.register_op(probe, 1, 3, 4, 2, 5);
  const registration *known = tfs_wheel.find_op(resolver, "CIRCULAR_BUFFER");
  return !memcmp(probe, numbered, sizeof numbered) &&
         probe[sizeof(registration) / sizeof *probe] == UNTOUCHED && known &&
         known->builtin_code == BUILTIN_CUSTOM;
}

/* The registerer. The wheel does not export AddCustom(), so this gives the one resolver a copy of
 * its vtable in which FindOp(const char *) knows our operator too. */
_Bool tfs_wheel_register(const function **resolver) {
  enum { PREAMBLE = 2, CAPACITY = 32 }; /* an object points past its vtable's offset and RTTI */
  static function patched[CAPACITY];
  if (*resolver == patched + PREAMBLE) return 1;
  if (!tfs_wheel.vtable || *resolver != tfs_wheel.vtable + PREAMBLE ||
      tfs_wheel.vtable_words > CAPACITY || !registration_matches(resolver)) {
    return 0;
  }
  int found = 0;
  for (size_t word = 0; word < tfs_wheel.vtable_words; word++) {
    const int is_find_op = tfs_wheel.vtable[word] == (function)tfs_wheel.find_op;
    patched[word] = is_find_op ? (function)find_op : tfs_wheel.vtable[word];
    found |= is_find_op;
  }
  if (found) *resolver = patched + PREAMBLE;
  return found;
}
