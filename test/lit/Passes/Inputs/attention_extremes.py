"""Prints attention, with calls at the ends of fp16's range and their right results."""

import numpy as np

QUERIES, KEYS, WIDTH = 32, 160, 16
LOWEST = float(np.finfo(np.float32).min)
generator = np.random.default_rng(1)


def halves(rows, scale=1.0):
    """Values that halves hold exactly, if they are in range."""
    values = generator.uniform(-1, 1, (rows, WIDTH)).astype(np.float16)
    return values.astype(np.float32) * np.float32(scale)


def call(entry, q=1.0, k=1.0, v=1.0, mask=None, fault=None):
    inputs = [halves(QUERIES, q), halves(KEYS, k), halves(KEYS, v)]
    logits = inputs[0] @ inputs[1].T
    if mask is not None:
        inputs.append(mask)
        logits += mask
    beta = 2 if entry == "sharp" else 1
    weights = np.exp((logits.astype(float) - logits.max(1, keepdims=True)) * beta)
    result = weights / weights.sum(1, keepdims=True) @ inputs[2]
    print("// CALL:", entry)
    for values in inputs:
        print("// IN:", values.tolist())
    print(f"// FAULT: {fault}" if fault else f"// OUT: {result.tolist()}")


def mask_of(hidden, hides_a_row):
    """Hides the first keys, so that whole steps have no other."""
    mask = np.zeros((QUERIES, KEYS), np.float32)
    mask[:, :140] = hidden
    if hides_a_row:
        mask[3] = hidden
    return mask


call("plain", q=2**15, k=2**15)
call("plain", q=2**12, k=2**12)
call("plain", q=2**5, k=2**5)
call("plain", v=2**15)
call("plain", q=2**-30)
call("plain", q=2**-30, k=2**15)
call("plain", k=2**-30)
call("plain", v=2**-30, fault='the input "v" is too small for fp16')
for name in "qkv":
    call(
        "plain",
        **{name: 2**17},
        fault=f'the input "{name}" is beyond the range of fp16',
    )
call("masked", mask=mask_of(-1e9, True))
call("masked", mask=mask_of(LOWEST, True))
call("masked", mask=mask_of(-np.inf, False))
call("masked", q=2**15, k=2**15, mask=mask_of(LOWEST, True))
call("sharp", mask=mask_of(LOWEST, True))

operands = (
    f"%q: f32[{QUERIES}, {WIDTH}], %k: f32[{KEYS}, {WIDTH}], %v: f32[{KEYS}, {WIDTH}]"
)
print(f"""
entry @plain({operands}) {{
  %scores = batch_matmul(%q, %k, transpose_right=true)
  %weights = softmax(%scores)
  %y = batch_matmul(%weights, %v)
  return %y
}}""")
for entry, beta in ("masked", 1.0), ("sharp", 2.0):
    print(f"""
entry @{entry}({operands}, %mask: f32[{QUERIES}, {KEYS}]) {{
  %scores = batch_matmul(%q, %k, transpose_right=true)
  %masked = add(%scores, %mask)
  %weights = softmax(%masked, beta={beta})
  %y = batch_matmul(%weights, %v)
  return %y
}}""")
