// Repeats a small call on numpy arrays without returning to Python. sdgemm/calls/shortcut.py is its other side.
//
// It uses only CPython's stable ABI, as of version 3.11. Python passes in the address of each function, so the library
// links to no Python, and one build serves every version.

typedef struct PythonObject Object;

typedef struct {  // Py_buffer
  char* address;
  Object* owner;
  ptrdiff_t bytes, item_size;
  int is_read_only, dimensions;
  char* format;
  ptrdiff_t *shape, *strides, *suboffsets;
  void* internal;
} Buffer;

typedef Object* FastFunction(Object* self, Object* const* arguments, ptrdiff_t count);

typedef struct {  // PyMethodDef
  const char* name;
  FastFunction* function;
  int flags;
  const char* doc;
} Method;

#define METH_FASTCALL 0x80
#define PYBUF_RECORDS_RO 0x1c

// Python fills this in by the order of its members.
static struct {
  Object *shortcuts, *array_type, *new_array, *float_type, *int_type, *none;
  Object* (*PyCFunction_NewEx)(Method*, Object*, Object*);
  void (*Py_IncRef)(Object*);
  void (*Py_DecRef)(Object*);
  void (*PyErr_Clear)(void);
  Object* (*PyErr_NoMemory)(void);
  Object* (*PyObject_Type)(Object*);
  Object* (*PyObject_CallObject)(Object*, Object*);
  int (*PyObject_GetBuffer)(Object*, Buffer*, int);
  void (*PyBuffer_Release)(Buffer*);
  double (*PyFloat_AsDouble)(Object*);
  Object* (*PyBytes_FromStringAndSize)(const char*, ptrdiff_t);
  char* (*PyBytes_AsString)(Object*);
  Object* (*PyTuple_New)(ptrdiff_t);
  Object* (*PyTuple_GetItem)(Object*, ptrdiff_t);
  int (*PyTuple_SetItem)(Object*, ptrdiff_t, Object*);
  int (*PyDict_Next)(Object*, ptrdiff_t*, Object**, Object**);
  Object* (*PyDict_GetItem)(Object*, Object*);
  void* (*PyEval_SaveThread)(void);
  void (*PyEval_RestoreThread)(void*);
} python;

enum { ROUTINE, GIVEN, OPTIONS, DEVICE, SCALARS };  // the arguments of both functions

#define MOST_DIMENSIONS 6
#define MOST_TEXT 16

// One call. Its arrays are numbered by their slots, so the first of each list is unused.
typedef struct {
  struct {  // as sdgemm_run takes them
    double scalars[CALL_SCALARS];
    char* addresses[SHORTCUT_SLOTS];
  } values;
  Object* arrays[SHORTCUT_SLOTS];
  Buffer buffers[SHORTCUT_SLOTS];
  int slots;  // how many are in use
} Call;

static Object* Keep(Object* object) { return python.Py_IncRef(object), object; }

static bool HasType(Object* object, Object* type) {
  Object* own = python.PyObject_Type(object);
  return python.Py_DecRef(own), own == type;
}

// Gives an array the next slot, and holds it until EndCall. Returns false, with a Python error set, if it cannot.
static bool AddArray(Call* call, Object* array, int flags) {
  if (python.PyObject_GetBuffer(array, call->buffers + call->slots, flags)) return false;
  call->arrays[call->slots] = array, call->values.addresses[call->slots] = call->buffers[call->slots].address;
  return call->slots++, true;
}

static void EndCall(Call* call) {
  while (--call->slots) python.PyBuffer_Release(call->buffers + call->slots);
}

// Appends a short string, with its terminator. Returns null if it is too long.
static char* AppendText(char* to, const char* text) {
  const size_t size = strlen(text) + 1;
  return size <= MOST_TEXT ? (char*)memcpy(to, text, size) + size : 0;
}

// Starts a call, and returns its key, which holds all that a preparation depends on. Returns null for a call that can
// have no shortcut, perhaps with a Python error set.
static Object* StartCall(Call* call, Object* const* arguments) {
  char facts[SHORTCUT_SLOTS * (MOST_TEXT + 3 + 2 * MOST_DIMENSIONS * sizeof(ptrdiff_t))], *end = facts;
  Object *names[SHORTCUT_SLOTS], *array;
  call->slots = 1, call->values.addresses[0] = 0;
  for (ptrdiff_t position = 0; python.PyDict_Next(arguments[GIVEN], &position, names + call->slots, &array);) {
    if (call->slots == SHORTCUT_SLOTS - 2 || !HasType(array, python.array_type)) return 0;
    if (!AddArray(call, array, PYBUF_RECORDS_RO)) return 0;
    const Buffer* buffer = call->buffers + call->slots - 1;
    if (buffer->dimensions > MOST_DIMENSIONS || !buffer->bytes || !(end = AppendText(end, buffer->format))) return 0;
    *end++ = buffer->is_read_only, *end++ = buffer->dimensions, *end++ = (size_t)buffer->address % buffer->item_size;
    for (int axis = 0; axis < buffer->dimensions; axis++, end += 2 * sizeof(ptrdiff_t)) {
      memcpy(end, buffer->shape + axis, sizeof(ptrdiff_t));
      memcpy(end + sizeof(ptrdiff_t), buffer->strides + axis, sizeof(ptrdiff_t));
    }
  }
  for (int index = 0; index < 2; index++) {
    Object* scalar = python.PyTuple_GetItem(arguments[SCALARS], index);
    const bool is_float = HasType(scalar, python.float_type);
    if (!is_float && !HasType(scalar, python.int_type)) return 0;
    const double value = python.PyFloat_AsDouble(scalar);
    if (!is_float && !(value >= 0 && value < 0x1p53)) return 0;  // A failed conversion gives -1.
    call->values.scalars[index] = value, call->values.scalars[2 + index] = 0;
    *end++ = (Unsigned64)BITS_OF_DOUBLE(value) << 1 == 0;  // The caller's thread may take subnormals to equal 0.
  }
  const char* device = sdgemm_wanted_device();
  if (!(end = AppendText(end, device ? device : ""))) return 0;
  memcpy(end, &sdgemm_thread_limit, sizeof(int));

  Object *bytes = python.PyBytes_FromStringAndSize(facts, end + sizeof(int) - facts), *key;
  if (!bytes || !(key = python.PyTuple_New(3 + call->slots))) return python.Py_DecRef(bytes), (Object*)0;
  python.PyTuple_SetItem(key, 0, bytes), python.PyTuple_SetItem(key, 1, Keep(arguments[ROUTINE]));
  python.PyTuple_SetItem(key, 2, Keep(arguments[OPTIONS])), python.PyTuple_SetItem(key, 3, Keep(arguments[DEVICE]));
  for (int slot = 1; slot < call->slots; slot++) python.PyTuple_SetItem(key, 3 + slot, Keep(names[slot]));
  return key;
}

// Returns whether the memory that an output spans meets that of another argument. `written` has a bit for each output.
static bool MayOverlap(const Call* call, unsigned written) {
  char *low[SHORTCUT_SLOTS], *high[SHORTCUT_SLOTS];
  for (int slot = 1; slot < call->slots; slot++) {
    const Buffer* buffer = call->buffers + slot;
    low[slot] = buffer->address, high[slot] = buffer->address + buffer->item_size;
    for (int axis = 0; axis < buffer->dimensions; axis++)
      *(buffer->strides[axis] < 0 ? low + slot : high + slot) += (buffer->shape[axis] - 1) * buffer->strides[axis];
    for (int other = 1; other < slot; other++)
      if (written & (1u << slot | 1u << other) && low[slot] < high[other] && low[other] < high[slot]) return true;
  }
  return false;
}

// One call at a time has this as its working memory. Others that run meanwhile allocate their own.
#define WORK_ALIGNMENT 256
static char kept_work[SHORTCUT_BYTES + WORK_ALIGNMENT];
static atomic_bool is_work_taken;

// Runs the launches with the GIL released. Returns false if there is no memory for that.
static bool RunLaunches(Call* call, const char* launches, size_t work_bytes) {
  char* work = atomic_exchange(&is_work_taken, true) ? malloc(work_bytes + WORK_ALIGNMENT) : kept_work;
  if (!work) return false;
  call->values.addresses[call->slots] = __builtin_align_up(work, WORK_ALIGNMENT);
  void* thread = python.PyEval_SaveThread();
  sdgemm_run(launches, (const char*)&call->values);
  python.PyEval_RestoreThread(thread);
  if (work == kept_work) atomic_store_explicit(&is_work_taken, false, memory_order_release);
  else free(work);
  return true;
}

// Makes the new arrays, runs the launches and returns the results, or None if the arguments may overlap. `entry` has
// the bytes of a Shortcut and its launches, and then the arguments of numpy.empty for each new array.
static Object* TakeShortcut(Call* call, Object* entry) {
  const char* program = python.PyBytes_AsString(python.PyTuple_GetItem(entry, 0));
  Shortcut shortcut;
  memcpy(&shortcut, program, sizeof shortcut);
  if (shortcut.written && MayOverlap(call, shortcut.written)) return Keep(python.none);
  for (int index = 1; index <= shortcut.new_arrays; index++) {
    Object* array = python.PyObject_CallObject(python.new_array, python.PyTuple_GetItem(entry, index));
    const bool is_added = array && AddArray(call, array, 0);
    python.Py_DecRef(array);
    if (!is_added) return 0;
  }
  if (!RunLaunches(call, program + sizeof shortcut, shortcut.work_bytes)) return python.PyErr_NoMemory();
  Object* results = python.PyTuple_New(shortcut.results);
  call->arrays[0] = python.none;
  for (int index = 0; results && index < shortcut.results; index++)
    python.PyTuple_SetItem(results, index, Keep(call->arrays[shortcut.result_slots[index]]));
  return results;
}

// Returns a call's results if it has a shortcut, and otherwise None.
static Object* TryShortcut(Object* self, Object* const* arguments, ptrdiff_t count) {
  Call call;
  Object *key = StartCall(&call, arguments), *results;
  Object* entry = key ? python.PyDict_GetItem(python.shortcuts, key) : 0;  // An unhashable key is just absent.
  if (entry) results = TakeShortcut(&call, Keep(entry)), python.Py_DecRef(entry);
  else python.PyErr_Clear(), results = Keep(python.none);
  python.Py_DecRef(key);
  return EndCall(&call), results;
}

// Returns the key under which a call's shortcut belongs, or None if it can have none.
static Object* KeyOfCall(Object* self, Object* const* arguments, ptrdiff_t count) {
  Call call;
  Object* key = StartCall(&call, arguments);
  if (!key) python.PyErr_Clear(), key = Keep(python.none);
  return EndCall(&call), key;
}

// Takes the members of `python`, and returns TryShortcut or KeyOfCall as a Python function.
EXPORT Object* sdgemm_shortcut_function(void* const* members, int gives_key) {
  static Method methods[] = {{"try_shortcut", TryShortcut, METH_FASTCALL}, {"key_of_call", KeyOfCall, METH_FASTCALL}};
  memcpy(&python, members, sizeof python);
  return python.PyCFunction_NewEx(methods + gives_key, 0, 0);
}
