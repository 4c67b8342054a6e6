// Runs an ONNX file or a saved plan once, in an arena of the program's own. docs/c-api.md describes the
// calls.
//   cc run_model.c $(pkg-config --cflags --libs inlay) -o run_model
//   ./run_model MODEL [DIM=MOST]...

#include <inlay/inlay_c.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void die(const char* message) {
  fprintf(stderr, "error: %s\n", message);
  exit(2);
}

static void check(inlay_error* error) {
  if (!error) return;
  fprintf(stderr, "error: %s\n", inlay_error_message(error));
  inlay_error_free(error);
  exit(2);
}

static void* allocate_zeros(size_t count, size_t size) {
  void* memory = calloc(count > 0 ? count : 1, size);
  if (!memory) die("out of memory");
  return memory;
}

static void print_type(const char* name, inlay_dtype dtype, const int64_t* shape, size_t rank) {
  printf("%s: %s (", name, inlay_dtype_name(dtype));
  for (size_t axis = 0; axis < rank; ++axis) printf("%s%" PRId64, axis > 0 ? ", " : "", shape[axis]);
  printf(")");
}

// Each of `bounds` is like "batch=8".
static inlay_session* open_model(const char* path, char** bounds, int bound_count) {
  inlay_options* options;
  check(inlay_options_create(&options));
  for (int i = 0; i < bound_count; ++i) {
    char* equals = strrchr(bounds[i], '=');
    char* end = NULL;
    const int64_t most = equals ? strtoll(equals + 1, &end, 10) : 0;
    if (!equals || end == equals + 1 || *end != '\0') die("write a bound as in batch=8");
    *equals = '\0';
    check(inlay_options_set_max_dim(options, bounds[i], most));
  }
  inlay_session* session;
  check(inlay_session_open(path, options, &session));
  inlay_options_free(options);
  return session;
}

// Makes up an input: zeros, with each dim at its bound, or 1 if it has none. Returns the memory to free.
static void* bind_zeros(inlay_session* session, const inlay_port* port) {
  int64_t* shape = allocate_zeros(port->rank, sizeof(int64_t));
  size_t count = 1;
  for (size_t axis = 0; axis < port->rank; ++axis) {
    shape[axis] = port->max_shape[axis] >= 0 ? port->max_shape[axis] : 1;
    count *= (size_t)shape[axis];
  }
  const size_t width = inlay_dtype_size(port->dtype);
  void* data = allocate_zeros(count, width);
  check(inlay_session_bind_input(session, port->name, port->dtype, shape, port->rank, data, count * width));
  print_type(port->name, port->dtype, shape, port->rank);
  printf("\n");
  free(shape);
  return data;
}

// Returns the memory to free.
static void* provide_arena(inlay_session* session) {
  size_t bytes, alignment, weights;
  check(inlay_session_size(session, INLAY_SIZE_ARENA, &bytes));
  check(inlay_session_size(session, INLAY_SIZE_ARENA_ALIGNMENT, &alignment));
  check(inlay_session_size(session, INLAY_SIZE_WEIGHTS, &weights));
  printf("The arena takes %zu bytes, and the weights %zu.\n", bytes, weights);

  // C99 has no aligned_alloc.
  char* memory = allocate_zeros(bytes + alignment, 1);
  check(inlay_session_set_arena(session, memory + (alignment - (uintptr_t)memory % alignment), bytes));
  return memory;
}

static void print_outputs(inlay_session* session) {
  size_t count;
  check(inlay_session_output_count(session, &count));
  for (size_t i = 0; i < count; ++i) {
    const inlay_port* port;
    const inlay_tensor* output;
    check(inlay_session_output_port(session, i, &port));
    check(inlay_session_output(session, port->name, &output));
    print_type(port->name, output->dtype, output->shape, output->rank);
    if (output->dtype == INLAY_FLOAT32 && output->bytes > 0)
      printf(", starting with %g", *(const float*)output->data);
    printf("\n");
  }
}

int main(int argc, char** argv) {
  if (argc < 2) die("usage: run_model MODEL [DIM=MOST]...");
  inlay_session* session = open_model(argv[1], argv + 2, argc - 2);

  size_t input_count;
  check(inlay_session_input_count(session, &input_count));
  void** inputs = allocate_zeros(input_count, sizeof(void*));
  for (size_t i = 0; i < input_count; ++i) {
    const inlay_port* port;
    check(inlay_session_input_port(session, i, &port));
    inputs[i] = bind_zeros(session, port);
  }
  void* arena = provide_arena(session);

  check(inlay_session_run(session));
  print_outputs(session);

  inlay_session_free(session);
  free(arena);
  for (size_t i = 0; i < input_count; ++i) free(inputs[i]);
  free(inputs);
  return 0;
}
