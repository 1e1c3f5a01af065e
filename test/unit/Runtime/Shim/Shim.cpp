//===- Shim.cpp - An OpenCL library that misbehaves on request ------------===//

#include "Shim.h"

#include <cstring>
#include <tuple>

namespace nnc::test {

ShimBehaviour Misbehave;
ShimCounts Counted;

namespace {

bool hasPrefix(const std::string &Name, const char *Prefix) {
  return Name.rfind(Prefix, 0) == 0;
}

/// What follows a call that succeeded.
template <typename... Ts> void after(const std::string &Name, Ts... Arguments) {
  if (hasPrefix(Name, "clCreate") || hasPrefix(Name, "clRetain"))
    ++Counted.References;
  Counted.References -= hasPrefix(Name, "clRelease");
  Counted.SourcePrograms += Name == "clCreateProgramWithSource";
  Counted.BinaryPrograms += Name == "clCreateProgramWithBinary";
  auto Last = std::get<sizeof...(Ts) - 1>(std::tuple(Arguments...));
  if constexpr (std::is_same_v<decltype(Last), cl_event *>)
    Counted.References += Last != nullptr;
}

/// clEnqueueReadBuffer: no other call has these types.
void after(const std::string &, cl_command_queue Queue, cl_mem, cl_bool, size_t,
           size_t Bytes, void *Data, cl_uint, const cl_event *, cl_event *) {
  // Fault words and conditions are spared, so that the run seems to go well.
  if (Bytes <= 4 || Misbehave.CorruptPrograms == 0 ||
      Counted.SourcePrograms + Counted.BinaryPrograms >
          Misbehave.CorruptPrograms)
    return;
  clFinish(Queue);
  static_cast<unsigned char *>(Data)[3] ^= 0x10;
}

/// clGetDeviceInfo.
void after(const std::string &, cl_device_id, cl_device_info Query, size_t,
           void *Answer, size_t *) {
  if (Query == CL_DEVICE_HOST_UNIFIED_MEMORY && Misbehave.Discrete)
    *static_cast<cl_bool *>(Answer) = CL_FALSE;
  if (Query == CL_DEVICE_TYPE && Misbehave.Gpu)
    *static_cast<cl_device_type *>(Answer) = CL_DEVICE_TYPE_GPU;
}

/// clGetPlatformInfo. Another name gets what the runtime does for any driver.
void after(const std::string &, cl_platform_id, cl_platform_info Query, size_t,
           void *Answer, size_t *) {
  if (Query == CL_PLATFORM_NAME && Answer)
    *static_cast<char *>(Answer) = '_';
}

template <auto Real> struct Wrapper;

template <typename Result, typename... Ts, Result (*Real)(Ts...)>
struct Wrapper<Real> {
  static inline std::string Name;

  static Result call(Ts... Arguments) {
    long Number = Counted.Calls++;
    bool Fails =
        (Number >= Misbehave.FailFrom && Number < Misbehave.FailUntil) ||
        (Misbehave.Refuses && Misbehave.Refuses(Name));
    if constexpr (std::is_same_v<Result, cl_int>) {
      // Even a lost device lets go of objects, and has stopped working.
      if (Fails && !hasPrefix(Name, "clRelease") && Name != "clFinish" &&
          Name != "clEnqueueUnmapMemObject" && Name != "clSetUserEventStatus")
        return Misbehave.Error;
      cl_int Status = Real(Arguments...);
      if (Status == CL_SUCCESS)
        after(Name, Arguments...);
      return Fails ? Misbehave.Error : Status;
    } else {
      if (Fails) {
        *std::get<sizeof...(Ts) - 1>(std::tuple(Arguments...)) =
            Misbehave.Error;
        return nullptr;
      }
      Result Made = Real(Arguments...);
      if (Made)
        after(Name, Arguments...);
      return Made;
    }
  }

  static void *named(const char *Called) {
    static const bool Once = (Name = Called, true);
    return Once ? reinterpret_cast<void *>(&call) : nullptr;
  }
};

} // namespace

/// The way in which the Pixel's OpenCL library hands out its functions.
extern "C" void *loadOpenCLPointer(const char *Name) {
#define NNC_OPENCL_FUNCTION(Call)                                              \
  if (std::strcmp(Name, "cl" #Call) == 0)                                      \
    return Wrapper<&cl##Call>::named(Name);
#include "Runtime/OpenCL/Functions.def"
  return nullptr;
}

} // namespace nnc::test
