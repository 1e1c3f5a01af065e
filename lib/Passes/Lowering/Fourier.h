//===- Fourier.h - Discrete Fourier transforms ------------------*- C++ -*-===//

#ifndef NNC_LIB_PASSES_LOWERING_FOURIER_H
#define NNC_LIB_PASSES_LOWERING_FOURIER_H

#include "compiler/Passes/Lowering/Lowering.h"

namespace nnc {

/// The first \p Wanted points of the transforms of \p In [signal, time, part],
/// whose length is a power of two. A real signal has one part; the result has
/// the real and the imaginary one.
Tensor fourierTransform(Lowering &L, const Tensor &In, int64_t Wanted);

} // namespace nnc

#endif // NNC_LIB_PASSES_LOWERING_FOURIER_H
