#ifndef INLAY_INLAY_C_H
#define INLAY_INLAY_C_H

// inlay's C API, in libinlay.so. Valid as C99 and as C++.
//
// A function that can fail returns NULL for success, or an error that the caller frees. After an error its
// handles stay usable, and its results are null or 0. No pointer may be null unless its comment says so.
// Strings end in a null byte and are copied.
//
// The ABI only grows. Constants keep their values, and structs may gain fields at their ends: they are always
// the library's, so never take their size or make an array of them.

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define INLAY_C_NOEXCEPT noexcept
extern "C" {
#else
#define INLAY_C_NOEXCEPT
#endif

/// The release of the loaded library, as in "0.1.0".
const char* inlay_version(void) INLAY_C_NOEXCEPT;

// Errors

typedef struct inlay_error inlay_error;

typedef int32_t inlay_status;
enum {
  /// The kind of a null error.
  INLAY_OK = 0,
  /// The caller's mistake: a bad argument, name, shape or file.
  INLAY_INVALID_ARGUMENT = 1,
  /// A valid request that needs an operator, a type or a release that this library lacks.
  INLAY_UNSUPPORTED = 2,
  /// A limit, a budget, a block or the machine has too little memory.
  INLAY_NOT_ENOUGH_MEMORY = 3,
  /// A bug in inlay.
  INLAY_INTERNAL_ERROR = 4,
  /// Any other failure, as when the system refuses a thread.
  INLAY_OTHER_ERROR = 5,
  /// A run that `inlay_session_cancel` has ended.
  INLAY_CANCELLED = 6
};

// These four take null, too.
inlay_status inlay_error_kind(const inlay_error* error) INLAY_C_NOEXCEPT;
/// Lasts as long as the error. Never null.
const char* inlay_error_message(const inlay_error* error) INLAY_C_NOEXCEPT;
/// For INLAY_NOT_ENOUGH_MEMORY, the least size that will do, if it is known. Otherwise 0.
size_t inlay_error_needed_bytes(const inlay_error* error) INLAY_C_NOEXCEPT;
void inlay_error_free(inlay_error* error) INLAY_C_NOEXCEPT;

// Element types

typedef int32_t inlay_dtype;
/// The numbers are those of ONNX's TensorProto.DataType.
enum {
  INLAY_FLOAT32 = 1,
  INLAY_UINT8 = 2,
  INLAY_INT8 = 3,
  INLAY_UINT16 = 4,
  INLAY_INT16 = 5,
  INLAY_INT32 = 6,
  INLAY_INT64 = 7,
  /// One byte, which is 0 or 1.
  INLAY_BOOL = 9,
  INLAY_FLOAT16 = 10,
  INLAY_FLOAT64 = 11,
  INLAY_UINT32 = 12,
  INLAY_UINT64 = 13,
  /// The upper half of a float32.
  INLAY_BFLOAT16 = 16
};

/// Bytes in one element, or 0 if there is no such dtype.
size_t inlay_dtype_size(inlay_dtype dtype) INLAY_C_NOEXCEPT;
/// NumPy's name for it, such as "float32", or else "unknown".
const char* inlay_dtype_name(inlay_dtype dtype) INLAY_C_NOEXCEPT;

// Options

typedef struct inlay_options inlay_options;

inlay_error* inlay_options_create(inlay_options** options) INLAY_C_NOEXCEPT;
/// Takes null, too. Sessions do not need the options that they were opened with.
void inlay_options_free(inlay_options* options) INLAY_C_NOEXCEPT;

/// Threads inside one kernel. The default, 0, means as many as the process's cores and CPU quota allow.
inlay_error* inlay_options_set_threads(inlay_options* options, int threads) INLAY_C_NOEXCEPT;
/// Kernels take denormal floats for 0.
inlay_error* inlay_options_set_flush_denormals(inlay_options* options, int enabled) INLAY_C_NOEXCEPT;
/// Opening compares a saved plan's weights with their checksums, which reads the whole file. For an ONNX
/// file, it checks that the files of external weights are there and long enough.
inlay_error* inlay_options_set_check_weights(inlay_options* options, int enabled) INLAY_C_NOEXCEPT;

/// Takes the fastest plan with which all that the session adds to the process stays within this size. If
/// there is none, planning gives INLAY_NOT_ENOUGH_MEMORY. Without it, a saved plan keeps the limit that it
/// was saved with.
inlay_error* inlay_options_set_memory_limit(inlay_options* options, size_t bytes) INLAY_C_NOEXCEPT;
/// The same for all that the session allocates on its device, which is by default all that the device has.
inlay_error* inlay_options_set_device_memory_limit(inlay_options* options, size_t bytes) INLAY_C_NOEXCEPT;

// The rest shape the plan, so opening a saved plan with any of them is an error.

/// "cpu0", which is the default, "gpu0" or "opencl0", ... Inputs and outputs stay in host memory.
inlay_error* inlay_options_set_device(inlay_options* options, const char* name) INLAY_C_NOEXCEPT;
/// The dim has this one value. One that is neither fixed nor bounded gets a plan for each value.
inlay_error* inlay_options_set_dim(inlay_options* options, const char* name, int64_t value) INLAY_C_NOEXCEPT;
/// One plan serves each value of the dim up to `most`.
inlay_error* inlay_options_set_max_dim(inlay_options* options, const char* name,
                                       int64_t most) INLAY_C_NOEXCEPT;
/// The dim is at least `least`, or a multiple of `multiple`. Each run checks that. With a bound, these two
/// can lower the arena and the least budget.
inlay_error* inlay_options_set_min_dim(inlay_options* options, const char* name,
                                       int64_t least) INLAY_C_NOEXCEPT;
inlay_error* inlay_options_set_dim_multiple(inlay_options* options, const char* name,
                                            int64_t multiple) INLAY_C_NOEXCEPT;
/// Takes the fastest plan whose arena fits. If there is none, planning gives INLAY_NOT_ENOUGH_MEMORY.
inlay_error* inlay_options_set_arena_budget(inlay_options* options, size_t bytes) INLAY_C_NOEXCEPT;
/// Takes the smallest plan that costs little time.
inlay_error* inlay_options_set_lean(inlay_options* options, int enabled) INLAY_C_NOEXCEPT;
/// On by default. Off sums every convolution directly, which is slower but exact on whole numbers.
inlay_error* inlay_options_set_winograd(inlay_options* options, int enabled) INLAY_C_NOEXCEPT;

typedef int32_t inlay_weight_encoding;
enum {
  INLAY_WEIGHTS_AS_GIVEN = 0,
  INLAY_WEIGHTS_FLOAT16 = 1,
  /// With a scale for each output channel, or row of a table.
  INLAY_WEIGHTS_INT8 = 2,
  /// With a scale for each 32 weights.
  INLAY_WEIGHTS_INT4 = 3
};

/// Rounds the large float weights of products and the tables of gathers, which changes the results.
inlay_error* inlay_options_set_weights(inlay_options* options,
                                       inlay_weight_encoding encoding) INLAY_C_NOEXCEPT;

/// The output of one run is the input of the next, and the session keeps it. One `*` in both names matches
/// alike, as in "present.*" and "past.*". Call it once for each such pair. The bound of the dim along which a
/// state grows is its capacity.
inlay_error* inlay_options_set_state(inlay_options* options, const char* output,
                                     const char* input) INLAY_C_NOEXCEPT;
/// Keeps float32 state as float16, which halves it and rounds it.
inlay_error* inlay_options_set_float16_state(inlay_options* options, int enabled) INLAY_C_NOEXCEPT;
/// Computes only the last position, on the last axis but one, of this output. Call it once for each.
inlay_error* inlay_options_set_last_position(inlay_options* options, const char* output) INLAY_C_NOEXCEPT;

// Sessions

/// A model that is ready to run. Use one from one thread at a time; `inlay_session_fork` makes more.
typedef struct inlay_session inlay_session;

/// Opens an ONNX file or a saved plan, told apart by their contents. `options` may be null. The file must not
/// be written to while a session uses it.
inlay_error* inlay_session_open(const char* path, const inlay_options* options,
                                inlay_session** session) INLAY_C_NOEXCEPT;
/// Another session with the same plans and weights, but its own arena, a copy of the state and no bindings.
/// The two may run at the same time, and be freed in any order.
inlay_error* inlay_session_fork(const inlay_session* session, inlay_session** fork) INLAY_C_NOEXCEPT;
/// Takes null, too.
void inlay_session_free(inlay_session* session) INLAY_C_NOEXCEPT;

/// Writes the plan with its weights, whole or not at all. A dim with a bound keeps it, and one that is
/// neither fixed nor bounded is fixed at its value in the bound inputs.
inlay_error* inlay_session_save(inlay_session* session, const char* path) INLAY_C_NOEXCEPT;

/// An input or output as the model declares it. Each array has `rank` entries.
typedef struct inlay_port {
  const char* name;
  inlay_dtype dtype;
  size_t rank;
  /// -1 where the extent may differ between runs.
  const int64_t* shape;
  /// The most that each extent can be, or -1 where there is no bound.
  const int64_t* max_shape;
  /// A dim such as "batch", also one that is fixed, or an expression such as "2*n + 1". Empty for a plain
  /// number, and for an extent that only the run can tell.
  const char* const* dim_names;
} inlay_port;

inlay_error* inlay_session_input_count(const inlay_session* session, size_t* count) INLAY_C_NOEXCEPT;
inlay_error* inlay_session_output_count(const inlay_session* session, size_t* count) INLAY_C_NOEXCEPT;
/// In the model's order, without those that are state. A port lasts as long as its session.
inlay_error* inlay_session_input_port(const inlay_session* session, size_t index,
                                      const inlay_port** port) INLAY_C_NOEXCEPT;
inlay_error* inlay_session_output_port(const inlay_session* session, size_t index,
                                       const inlay_port** port) INLAY_C_NOEXCEPT;

typedef int32_t inlay_size_kind;
enum {
  /// The block that holds intermediate tensors and scratch.
  INLAY_SIZE_ARENA = 1,
  /// What that block's address must be a multiple of.
  INLAY_SIZE_ARENA_ALIGNMENT = 2,
  INLAY_SIZE_WEIGHTS = 3,
  /// Inputs and outputs together, as far as their sizes are known.
  INLAY_SIZE_IO = 4,
  /// The most that the session adds to the process, or SIZE_MAX if a tensor has no bound.
  INLAY_SIZE_PROCESS = 5,
  /// The weights that stay in memory, and those that each run reads again.
  INLAY_SIZE_RESIDENT_WEIGHTS = 6,
  INLAY_SIZE_STREAMED_WEIGHTS = 7,
  /// The state at its capacity. It is in neither the arena nor INLAY_SIZE_IO.
  INLAY_SIZE_STATE = 8
};

/// An upper bound where dims have bounds. It reads no weight and allocates no arena. A dim that is neither
/// fixed nor bounded takes its value from the bound inputs.
inlay_error* inlay_session_size(inlay_session* session, inlay_size_kind kind, size_t* bytes) INLAY_C_NOEXCEPT;
/// Uses the caller's block as the arena from now on. One that is too small, now or for a later plan, gives
/// INLAY_NOT_ENOUGH_MEMORY. Sessions may take turns in one block. It may be null if `bytes` is 0.
inlay_error* inlay_session_set_arena(inlay_session* session, void* block, size_t bytes) INLAY_C_NOEXCEPT;

// Bound memory stays the caller's and is not copied. It must last until the name is bound again or the
// session is freed, and be aligned to its dtype's size. `bytes` is its size, which may be more than is
// needed.

/// Has later runs read these row-major elements. A run checks the dtype and shape against the model. `shape`
/// may be null if `rank` is 0, and `data` if there are no elements.
inlay_error* inlay_session_bind_input(inlay_session* session, const char* name, inlay_dtype dtype,
                                      const int64_t* shape, size_t rank, const void* data,
                                      size_t bytes) INLAY_C_NOEXCEPT;
/// Has later runs write the output at `data`, which must not overlap other bound memory or the arena. An
/// output that is not bound gets memory of the session's.
inlay_error* inlay_session_bind_output(inlay_session* session, const char* name, inlay_dtype dtype,
                                       void* data, size_t bytes) INLAY_C_NOEXCEPT;

/// Returns when the outputs are there.
inlay_error* inlay_session_run(inlay_session* session) INLAY_C_NOEXCEPT;
/// Has a run that is in progress end with `INLAY_CANCELLED` before its next step. Any thread may call it.
inlay_error* inlay_session_cancel(inlay_session* session) INLAY_C_NOEXCEPT;

/// Row-major elements without gaps.
typedef struct inlay_tensor {
  inlay_dtype dtype;
  size_t rank;
  const int64_t* shape;
  const void* data;
  size_t bytes;
} inlay_tensor;

/// The output of the last run, with its actual shape. It lasts until the session's next run.
inlay_error* inlay_session_output(inlay_session* session, const char* name,
                                  const inlay_tensor** tensor) INLAY_C_NOEXCEPT;
/// The shape and size that a run on the bound inputs will give the output, with null `data`. `*tensor` is
/// null if the shape depends on data, and otherwise lasts until the next such call for this name.
inlay_error* inlay_session_output_shape(inlay_session* session, const char* name,
                                        const inlay_tensor** tensor) INLAY_C_NOEXCEPT;

// State, which goes by the names of its inputs. It is neither bound nor returned.

inlay_error* inlay_session_state_count(const inlay_session* session, size_t* count) INLAY_C_NOEXCEPT;
/// The port has the dtype in which the state is kept, and its capacity as `max_shape`.
inlay_error* inlay_session_state_port(const inlay_session* session, size_t index,
                                      const inlay_port** port) INLAY_C_NOEXCEPT;
/// The state's present shape and size, with null `data`. It lasts until the next such call for this name.
inlay_error* inlay_session_state_shape(inlay_session* session, const char* name,
                                       const inlay_tensor** tensor) INLAY_C_NOEXCEPT;
/// Copies the state's elements to `data`, row-major without gaps. `dtype` must be the port's. Too few `bytes`
/// give INLAY_NOT_ENOUGH_MEMORY. `data` may be null if there are no elements.
inlay_error* inlay_session_read_state(inlay_session* session, const char* name, inlay_dtype dtype, void* data,
                                      size_t bytes) INLAY_C_NOEXCEPT;
/// Copies these row-major elements into the state. The arguments are as in `inlay_session_bind_input`.
/// Float32 is rounded for a state that is kept as float16.
inlay_error* inlay_session_write_state(inlay_session* session, const char* name, inlay_dtype dtype,
                                       const int64_t* shape, size_t rank, const void* data,
                                       size_t bytes) INLAY_C_NOEXCEPT;
/// The next run starts from nothing: a state that grows is empty, and any other is zeros.
inlay_error* inlay_session_reset_state(inlay_session* session) INLAY_C_NOEXCEPT;
/// The positions that the longest growing state holds.
inlay_error* inlay_session_state_length(const inlay_session* session, size_t* length) INLAY_C_NOEXCEPT;
/// Cuts each state that grows back to its first `length` positions. The others stay as they are.
inlay_error* inlay_session_truncate_state(inlay_session* session, size_t length) INLAY_C_NOEXCEPT;

#ifdef __cplusplus
}  // extern "C"
#endif

#undef INLAY_C_NOEXCEPT

#endif  // INLAY_INLAY_C_H
