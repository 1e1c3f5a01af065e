//===- Program.cpp - A variant's kernels, built ---------------------------===//

#include "Runtime/OpenCL/Program.h"

#include "Runtime/OpenCL/Region.h"

#include <algorithm>
#include <cinttypes>

namespace nnc::rt {

/// Never fast math, which would let the driver change results.
static std::string buildOptions(const Device &Dev,
                                const manifest::Variant &Variant) {
  // Compilers do not declare the standard dot products in OpenCL C 1.2.
  bool NeedsVersion3 = Dev.hasExtension("cl_khr_integer_dot_product") &&
                       Dev.Version.rfind("OpenCL 3.", 0) == 0;
  std::string Options = NeedsVersion3
                            ? "-cl-std=CL3.0 -cl-uniform-work-group-size -w"
                            : "-cl-std=CL1.2 -w";
  if (Dev.RoundsDivisionCorrectly)
    Options += " -cl-fp32-correctly-rounded-divide-sqrt";
  // For the dot products in the built-ins, khronos.cl.
  if (Dev.FastDots)
    Options += format(" -DFAST_SIGNED_DOT=%d -DFAST_MIXED_DOT=%d",
                      Dev.FastDots->Signed, Dev.FastDots->Mixed);
  if (Variant.reads_images() && !usesImages(Dev, Variant))
    Options += " -DNO_IMAGES";
  return Options;
}

uint64_t programKey(const Device &Dev, const manifest::Variant &Variant,
                    const Blob &Source) {
  uint64_t Key = Source.checksum();
  for (const std::string &Part :
       {buildOptions(Dev, Variant), Dev.Name, Dev.Vendor, Dev.Version,
        Dev.Driver, Dev.PlatformName, Dev.PlatformVersion})
    Key = bundle::checksum(Part.data(), Part.size(), Key);
  return Key;
}

Program::Program(const Environment &Env, const Context &Where,
                 const Cache &Disk, const manifest::Variant &Variant,
                 bool Narrow)
    : Where(Where), Log(Env.Log), Options(buildOptions(Where.Dev, Variant)) {
  Blob Source = Env.Files.file(
      (Narrow ? Variant.narrow_source() : Variant.source())->str());
  BinaryName = format("%s%016" PRIx64 ".bin", Cache::BinaryPrefix,
                      programKey(Where.Dev, Variant, Source));
  auto TryBinary = [&](const char *Origin, Blob Binary) {
    if (!Binary)
      return false;
    Failure Refused =
        attempt([&] { Built = buildBinary(Binary.Data, Binary.Size); });
    if (Built)
      Log(NNC_LOG_DEBUG, "loaded the kernels' binary from the %s", Origin);
    else
      Log(NNC_LOG_WARNING, "the driver refused the binary from the %s: %s",
          Origin, Refused.Message.c_str());
    return Built != nullptr;
  };
  if (TryBinary("bundle", Env.Files.file(BinaryName)) ||
      TryBinary("cache", Disk.find(BinaryName)))
    return;

  Log(NNC_LOG_DEBUG, "building the kernels from source");
  const char *Text = reinterpret_cast<const char *>(Source.Data);
  Built = build(Where.CL.CreateProgramWithSource.make(Where.get(), 1, &Text,
                                                      &Source.Size));
  if (const auto *Architecture = Variant.requirements()->ptx_target())
    retarget(Architecture->str());
  FromSource = true;
}

Handle<cl_program> Program::buildBinary(const void *Data, size_t Size) const {
  const auto *Bytes = static_cast<const unsigned char *>(Data);
  return build(Where.CL.CreateProgramWithBinary.make(
      Where.get(), 1, &Where.Dev.Id, &Size, &Bytes, nullptr));
}

void Program::retarget(const std::string &Architecture) {
  const std::string Directive = "\n.target ", Mark = "//" + Architecture + " ";
  std::string Ptx = binary();
  size_t Start = Ptx.find(Directive);
  if (Start == std::string::npos)
    fail(NNC_DEVICE_ERROR, "the driver's binary is not PTX");
  Start += Directive.size();
  Ptx.replace(Start, Ptx.find_first_of(", \n", Start) - Start, Architecture);
  for (size_t At = 0; (At = Ptx.find(Mark, At)) != std::string::npos;) {
    Ptx.replace(At, Mark.size(), Mark.size(), ' ');
    // A directive belongs before its kernel's body, where no source can put it.
    if (char *Text = Ptx.data(); Text[At + Mark.size()] == '.')
      std::rotate(Text + Ptx.rfind("\n{", At), Text + At,
                  Text + Ptx.find('\n', At));
  }
  Built = buildBinary(Ptx.data(), Ptx.size());
}

Handle<cl_program> Program::build(cl_program Unbuilt) const {
  const OpenCL &CL = Where.CL;
  Handle<cl_program> Result = CL.own(Unbuilt);
  cl_int Code = CL.BuildProgram.Unchecked(Unbuilt, 1, &Where.Dev.Id,
                                          Options.c_str(), nullptr, nullptr);
  if (Code == CL_BUILD_PROGRAM_FAILURE)
    throw Failure{NNC_DEVICE_ERROR,
                  format("the driver could not build the kernels:\n%.2000s",
                         CL.GetProgramBuildInfo
                             .text(Unbuilt, Where.Dev.Id, CL_PROGRAM_BUILD_LOG)
                             .c_str()),
                  /*IsBuildFailure=*/true};
  CL.BuildProgram.check(Code);
  return Result;
}

std::string Program::binary() const {
  // The application's context may have other devices, which have no binary.
  const auto &Info = Where.CL.GetProgramInfo;
  auto Devices = Info.list<cl_device_id>(get(), CL_PROGRAM_DEVICES);
  auto Sizes = Info.list<size_t>(get(), CL_PROGRAM_BINARY_SIZES);
  size_t Ours =
      std::find(Devices.begin(), Devices.end(), Where.Dev.Id) - Devices.begin();
  if (Ours >= Sizes.size() || Sizes[Ours] == 0)
    fail(NNC_UNAVAILABLE, "the driver gives out no binary");
  std::string Binary(Sizes[Ours], '\0');
  std::vector<char *> Targets(Sizes.size());
  Targets[Ours] = Binary.data();
  Info(get(), CL_PROGRAM_BINARIES, Targets.size() * sizeof(char *),
       Targets.data(), nullptr);
  return Binary;
}

void Program::remember(const Cache &Disk) const {
  // PoCL keeps a cache of its own, and to give out a binary it compiles every
  // kernel a second time.
  if (!FromSource || !Disk.isEnabled() ||
      Where.Dev.PlatformName == "Portable Computing Language")
    return;
  Failure Skipped = attempt([&] { Disk.store(BinaryName, binary()); });
  if (Skipped.Status != NNC_OK)
    Log(NNC_LOG_INFO, "cannot cache the kernels: %s", Skipped.Message.c_str());
}

} // namespace nnc::rt
