/* Uses the bundle of model.nnir as a program for the first release does:
     program BUNDLE
   It must compile with later headers. The static assertions show that a binary
   made with the first ones still fits the library. */

#include <nnc/runtime_ext.h>

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static_assert(NNC_OK == 0 && NNC_INVALID_ARGUMENT == 1 && NNC_INVALID_BUNDLE == 2 && NNC_UNAVAILABLE == 3 &&
              NNC_OUT_OF_MEMORY == 4 && NNC_DEVICE_ERROR == 5 && NNC_SELF_CHECK_FAILED == 6 && NNC_MODEL_FAULT == 7, "");
static_assert(NNC_BOOL == 0 && NNC_INT8 == 1 && NNC_UINT8 == 2 && NNC_INT16 == 3 && NNC_UINT16 == 4 &&
              NNC_INT32 == 5 && NNC_UINT32 == 6 && NNC_INT64 == 7 && NNC_FLOAT16 == 8 && NNC_BFLOAT16 == 9 &&
              NNC_FLOAT32 == 10 && NNC_COMPLEX64 == 11, "");
static_assert(NNC_BACKEND_AUTO == 0 && NNC_BACKEND_OPENCL == 1 && NNC_BACKEND_REFERENCE == 2, "");
static_assert(NNC_LOG_ERROR == 0 && NNC_LOG_WARNING == 1 && NNC_LOG_INFO == 2 && NNC_LOG_DEBUG == 3, "");
static_assert(NNC_MODEL_NO_CACHE == 1 && NNC_MODEL_NO_SELF_CHECK == 2 && NNC_MODEL_BUILD_IN_BACKGROUND == 4, "");
static_assert(NNC_DEVICE_GPU == 0 && NNC_DEVICE_CPU == 1 && NNC_DEVICE_OTHER == 2, "");
static_assert(NNC_SESSION_PROFILE == 1 && NNC_INPUT == 0 && NNC_OUTPUT == 1 && NNC_ALIGNMENT == 64, "");

/* On 64-bit machines. Fields may follow these, but not in what comes in arrays. */
#define AT(type, field, offset) static_assert(sizeof(void *) != 8 || offsetof(type, field) == (offset), #field)
#define PAIR(type, a, at_a, b, at_b) AT(type, a, at_a); AT(type, b, at_b)
static_assert(sizeof(nnc_input) == 2 * sizeof(void *) && sizeof(nnc_output) == 2 * sizeof(void *) &&
              sizeof(nnc_file) == 3 * sizeof(void *), "");
AT(nnc_input, bytes, 8);
AT(nnc_output, bytes, 8);
PAIR(nnc_file, data, 8, bytes, 16);
PAIR(nnc_tensor_info, type, 8, rank, 16);
PAIR(nnc_tensor_info, shape, 24, bytes, 32);
PAIR(nnc_tensor_info, scale_count, 40, scales, 48);
PAIR(nnc_tensor_info, zero_points, 56, quantized_axis, 64);
AT(nnc_tensor_info, signature_name, 72);
PAIR(nnc_entry_info, input_count, 8, inputs, 16);
PAIR(nnc_entry_info, output_count, 24, outputs, 32);
PAIR(nnc_backend_info, device, 8, target, 16);
PAIR(nnc_backend_info, notice, 24, context_ms, 32);
PAIR(nnc_model_options, backend, 8, flags, 12);
PAIR(nnc_model_options, device, 16, target, 24);
PAIR(nnc_model_options, cache_directory, 32, log, 40);
PAIR(nnc_model_options, log_user, 48, opencl_context, 56);
AT(nnc_model_options, allocator, 64);
PAIR(nnc_session_options, flags, 8, max_iterations, 16);
PAIR(nnc_session_options, opencl_queue, 24, copy_threads, 32);
PAIR(nnc_device_info, type, 8, name, 16);
PAIR(nnc_device_info, vendor, 24, platform, 32);
PAIR(nnc_device_info, opencl_version, 40, driver_version, 48);
PAIR(nnc_device_info, extensions, 56, compute_units, 64);
PAIR(nnc_device_info, nvidia_capability, 68, max_group_size, 72);
PAIR(nnc_device_info, local_memory_bytes, 80, global_memory_bytes, 88);
AT(nnc_device_info, opencl_device, 96);
PAIR(nnc_allocator, user, 8, allocate, 16);
PAIR(nnc_allocator, free, 24, allocate_opencl, 32);
AT(nnc_allocator, free_opencl, 40);
PAIR(nnc_operator_info, name, 8, index, 16);
PAIR(nnc_launch_info, groups, 8, group_size, 12);
PAIR(nnc_launch_info, count, 16, device_ns, 24);
PAIR(nnc_launch_info, arithmetic_operations, 32, bytes_moved, 40);
PAIR(nnc_launch_info, operator_count, 48, operators, 56);

/* The calls that this program does not make must keep their types, and link. */
const char *(*version)(void) = nnc_version;
nnc_status (*list_devices)(const char *, void (*)(void *, const nnc_device_info *), void *) = nnc_list_devices;
nnc_status (*model_wait)(const nnc_model *) = nnc_model_wait;
nnc_status (*model_binary)(const nnc_model *, void (*)(void *, const nnc_file *), void *) = nnc_model_binary;
nnc_status (*bind_host)(nnc_session *, size_t, nnc_direction, size_t, void *, size_t) = nnc_session_bind_host;
nnc_status (*bind_opencl)(nnc_session *, size_t, nnc_direction, size_t, struct _cl_mem *) = nnc_session_bind_opencl;
nnc_status (*enqueue)(nnc_session *, size_t, struct _cl_event **) = nnc_session_enqueue;
nnc_status (*profile)(nnc_session *, size_t, void (*)(void *, const nnc_launch_info *), void *) = nnc_session_profile;

int nnc_reference_run(int entry, const unsigned char *weights, unsigned char *arena, unsigned char *state,
                      const void *const *inputs, void *const *outputs, long long max_iterations);

#define REQUIRE(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n%s\n", __LINE__, #condition, nnc_last_error()), exit(1)))

static size_t entry_named(const nnc_model *model, const char *name) {
  size_t entry;
  REQUIRE(nnc_model_find_entry(model, name, &entry) == NNC_OK);
  return entry;
}

static void check_signature(const nnc_model *model) {
  const nnc_entry_info *entry = nnc_model_entry(model, 0);
  REQUIRE(nnc_model_entry_count(model) == 5 && strcmp(entry->name, "classify") == 0);
  REQUIRE(entry->input_count == 1 && entry->output_count == 2 && entry->outputs[1]->type == NNC_FLOAT32);
  const nnc_tensor_info *x = entry->inputs[0];
  REQUIRE(strcmp(x->name, "x:0") == 0 && strcmp(x->signature_name, "features") == 0);
  REQUIRE(x->type == NNC_INT8 && x->rank == 2 && x->shape[1] == 4 && x->bytes == 4);
  REQUIRE(x->scale_count == 1 && x->scales[0] == 0.5f && x->zero_points[0] == 1);
}

static void check_classify(nnc_session *session) {
  int8_t features[4] = {3, 5, -1, 9}, codes[2];
  float scores[2];
  nnc_input input = {features, sizeof(features)};
  nnc_output outputs[] = {{codes, sizeof(codes)}, {scores, sizeof(scores)}};
  REQUIRE(nnc_session_run(session, 0, &input, 1, outputs, 2) == NNC_OK);
  REQUIRE(codes[0] == 19 && codes[1] == 17 && scores[0] > 0.62245f && scores[0] < 0.62247f);
}

static void check_integers(const nnc_model *model, nnc_session *session) {
  int32_t x[2] = {1, 2}, end = 3, y[2];
  nnc_input inputs[] = {{x, sizeof(x)}, {&end, sizeof(end)}};
  nnc_output output = {y, sizeof(y)};

  size_t entry = entry_named(model, "accumulate");
  REQUIRE(nnc_session_run(session, entry, inputs, 1, &output, 1) == NNC_OK && y[0] == 11 && y[1] == 22);
  REQUIRE(nnc_session_run_async(session, entry, inputs, 1, &output, 1, NULL, NULL) == NNC_OK);
  REQUIRE(nnc_session_wait(session) == NNC_OK && y[0] == 12 && y[1] == 24);
  REQUIRE(nnc_session_reset(session) == NNC_OK && nnc_session_write(session, entry, 0, x, sizeof(x)) == NNC_OK);
  REQUIRE(nnc_session_execute(session, entry) == NNC_OK);
  REQUIRE(nnc_session_read(session, entry, 0, y, sizeof(y)) == NNC_OK && y[0] == 11 && y[1] == 22);

  entry = entry_named(model, "look_up");
  REQUIRE(nnc_session_run(session, entry, inputs, 1, &output, 1) == NNC_OK && y[0] == 6 && y[1] == 7);
  x[1] = -2;
  REQUIRE(nnc_session_run(session, entry, inputs, 1, &output, 1) == NNC_MODEL_FAULT);
  REQUIRE(strstr(nnc_last_error(), "GATHER"));

  entry = entry_named(model, "loops");
  REQUIRE(nnc_session_run(session, entry, inputs, 2, &output, 1) == NNC_OK && y[0] == 38 && y[1] == -10);
  end = 100;
  REQUIRE(nnc_session_run(session, entry, inputs, 2, &output, 1) == NNC_MODEL_FAULT);
}

static void check(nnc_model *model, nnc_backend backend) {
  /* The sizes of the options are those of the first release. */
  nnc_session_options options = {.size = offsetof(nnc_session_options, copy_threads) + sizeof(size_t),
                                 .max_iterations = 10};
  nnc_session *session;
  REQUIRE(nnc_session_create(model, &options, &session) == NNC_OK);
  REQUIRE(nnc_session_backend(session)->backend == backend);
  check_signature(model);
  check_classify(session);
  check_integers(model, session);
  nnc_session_release(session);
  nnc_model_release(model);
}

static nnc_file read_file(const char *folder, const char *name, char *memory, size_t capacity) {
  snprintf(memory, capacity, "%s/%s", folder, name);
  FILE *file = fopen(memory, "rb");
  REQUIRE(file);
  nnc_file contents = {name, memory, fread(memory, 1, capacity, file)};
  fclose(file);
  return contents;
}

int main(int argc, char **argv) {
  REQUIRE(argc == 2);
  nnc_model_options options = {.size = offsetof(nnc_model_options, allocator) + sizeof(void *),
                               .backend = NNC_BACKEND_OPENCL,
                               .flags = NNC_MODEL_NO_CACHE};
  nnc_model *model;
  REQUIRE(nnc_model_load(argv[1], &options, &model) == NNC_OK);
  check(model, NNC_BACKEND_OPENCL);

  static char memory[3][1 << 16];
  const char *names[] = {"manifest.fb", "weights.bin", "generic.cl"};
  nnc_file files[3];
  for (int i = 0; i < 3; ++i)
    files[i] = read_file(argv[1], names[i], memory[i], sizeof(memory[i]));
  options.backend = NNC_BACKEND_REFERENCE;
  REQUIRE(nnc_model_load_memory(files, 3, nnc_reference_run, &options, &model) == NNC_OK);
  check(model, NNC_BACKEND_REFERENCE);
  return 0;
}
