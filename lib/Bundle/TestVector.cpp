//===- TestVector.cpp - The tensors of a bundle's self-check --------------===//

#include "compiler/Bundle/TestVector.h"

#include "manifest_generated.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

using namespace nnc;
using manifest::ElementType;

size_t bundle::scalarBytes(ElementType Type) {
  switch (Type) {
  case ElementType::Bool:
  case ElementType::Int8:
  case ElementType::UInt8:
    return 1;
  case ElementType::Int16:
  case ElementType::UInt16:
  case ElementType::Float16:
  case ElementType::BFloat16:
    return 2;
  case ElementType::Int32:
  case ElementType::UInt32:
  case ElementType::Float32:
  case ElementType::Complex64:
    return 4;
  case ElementType::Int64:
    break;
  }
  return 8;
}

template <typename T> static T load(const void *Data, size_t Index = 0) {
  T Value;
  std::memcpy(&Value, static_cast<const uint8_t *>(Data) + Index * sizeof(T),
              sizeof(T));
  return Value;
}

static double halfValue(uint16_t Bits) {
  int Exponent = Bits >> 10 & 31, Fraction = Bits & 1023;
  double Magnitude = Exponent == 0 ? std::ldexp(Fraction, -24)
                     : Exponent < 31
                         ? std::ldexp(Fraction + 1024, Exponent - 25)
                     : Fraction ? NAN
                                : INFINITY;
  return Bits >> 15 ? -Magnitude : Magnitude;
}

double bundle::scalarAt(ElementType Type, const uint8_t *Data, size_t Index) {
  switch (Type) {
  case ElementType::Bool:
  case ElementType::UInt8:
    return Data[Index];
  case ElementType::Int8:
    return load<int8_t>(Data, Index);
  case ElementType::Int16:
    return load<int16_t>(Data, Index);
  case ElementType::UInt16:
    return load<uint16_t>(Data, Index);
  case ElementType::Int32:
    return load<int32_t>(Data, Index);
  case ElementType::UInt32:
    return load<uint32_t>(Data, Index);
  case ElementType::Int64:
    return static_cast<double>(load<int64_t>(Data, Index));
  case ElementType::Float16:
    return halfValue(load<uint16_t>(Data, Index));
  case ElementType::BFloat16: {
    uint32_t Bits = uint32_t{load<uint16_t>(Data, Index)} << 16;
    return load<float>(&Bits);
  }
  case ElementType::Float32:
  case ElementType::Complex64:
    break;
  }
  return load<float>(Data, Index);
}

void bundle::drawTestInput(ElementType Type, size_t Input, const uint8_t *Pool,
                           size_t PoolBytes, uint8_t *Data, size_t Bytes) {
  // The standard fixes this generator's sequence, but not the distributions'.
  std::minstd_rand Random(Input + 1);
  size_t Scalar = scalarBytes(Type), Choices = PoolBytes / Scalar;
  for (size_t Offset = 0; Offset < Bytes; Offset += Scalar)
    std::memcpy(Data + Offset, Pool + (Random() >> 8) % Choices * Scalar,
                Scalar);
}

size_t bundle::samplePosition(size_t Sample, size_t Samples, size_t Scalars) {
  // A fixed stride could meet the same channel every time.
  size_t Stride = Scalars / Samples;
  return uint64_t{Sample} * Scalars / Samples + Sample % Stride;
}

double bundle::OutputRuns::spread(size_t At) const {
  double Plain = value(At), Sum = std::isfinite(Plain) ? 0 : NAN;
  for (size_t Run = 1; Run < Data.size(); ++Run)
    Sum += std::abs(scalarAt(Type, Data[Run], At) - Plain);
  return Sum;
}

bundle::Tolerance bundle::OutputRuns::tolerance(double Share) const {
  constexpr double SpreadFactor = 8;
  double Peak = 0, Spread = 0;
  bool AllFinite = true;
  for (size_t At = 0; At < Scalars; ++At) {
    double Here = spread(At);
    if (!std::isfinite(Here)) {
      AllFinite = false;
      continue;
    }
    Peak = std::max(Peak, std::abs(value(At)));
    Spread = std::max(Spread, Here);
  }
  // A device may flush what is below the least normal number.
  double Floor = Type == ElementType::Float16 ? 0x1p-14 : 1e-30;
  return {Floor + Share * Peak + SpreadFactor * Spread, Peak, AllFinite};
}
