"""The attention operators of the standard and of ONNX Runtime."""

import numpy as np

from .case import recipe

BATCH, HEADS, WIDTH = 2, 4, 8


def pasts(c, heads, length):
    return [c.x(BATCH, heads, length, WIDTH) for _ in range(2)]


def lengths(c, most):
    return np.int32(c.between(1, most, BATCH))


def padding_mask(c, keys):
    counts = lengths(c, keys)
    return c.maybe(
        c.given(c.choose(counts, np.int32(np.arange(keys) < counts[:, None])))
    )


@recipe()
def attention(c):
    shared, tokens, past = c.choose(1, 2, 4), c.between(1, 4), c.between(1, 3)
    seen = c.floats(tokens, past + tokens) > 0
    seen[:, 0] = True
    mask = c.maybe(c.either(c.choose(seen, c.floats(BATCH, 1, tokens, past + tokens))))
    inputs = [c.x(BATCH, tokens, heads * WIDTH) for heads in (HEADS, shared, shared)]
    return c.add_many(
        3,
        "Attention",
        *inputs,
        mask,
        *pasts(c, shared, past),
        q_num_heads=HEADS,
        kv_num_heads=shared,
        is_causal=c.flag(),
        softcap=c.choose(0.0, 0.5),
    )


@recipe()
def rotary_embedding(c):
    rotated = c.choose(4, WIDTH)
    tables = c.floats(9, rotated // 2), c.floats(9, rotated // 2)
    x = c.x(*c.choose((BATCH, 3, HEADS * WIDTH), (BATCH, HEADS, 3, WIDTH)))
    ids = c.given(c.random.integers(0, 9, (BATCH, 3)))
    first = c.given(np.int64([c.between(0, 5)]))
    options = {
        "interleaved": c.flag(),
        "num_heads": HEADS,
        "rotary_embedding_dim": rotated,
    }
    return [
        c.add("RotaryEmbedding", x, *tables, ids, **options),
        *c.microsoft("RotaryEmbedding", x, c.choose(ids, first), *tables, **options),
    ]


@recipe()
def projecting_attention(c):
    tokens, past, hidden = c.between(2, 4), c.choose(0, 2), HEADS * WIDTH
    return c.microsoft(
        "Attention",
        c.x(BATCH, tokens, 6),
        c.floats(6, 3 * hidden),
        c.floats(3 * hidden),
        padding_mask(c, past + tokens),
        c.x(2, BATCH, HEADS, past, WIDTH) if past else None,
        None if past else c.maybe(c.x(1, HEADS, tokens, tokens)),
        outputs=2 if past else 1,
        num_heads=HEADS,
        unidirectional=c.flag(),
    )


@recipe()
def multi_head_attention(c):
    tokens, past, hidden = c.between(1, 4), c.choose(0, 2), HEADS * WIDTH
    return c.microsoft(
        "MultiHeadAttention",
        *(c.x(BATCH, tokens, hidden) for _ in range(3)),
        c.maybe(c.floats(3 * hidden)),
        padding_mask(c, past + tokens),
        c.maybe(c.x(BATCH, 1, tokens, past + tokens)),
        *(pasts(c, HEADS, past) if past else ()),
        outputs=3 if past else 1,
        num_heads=HEADS,
        unidirectional=c.flag(),
        scale=0.3,
    )


@recipe()
def grouped_query_attention(c):
    """A first prompt, or one more token for items whose pasts differ in length."""
    shared, width = c.choose(1, 2), 16
    tokens, past = c.choose((3, 0), (1, 4))
    last = lengths(c, past) if past else np.int32([tokens - 1] * BATCH)
    last[0] = past + tokens - 1
    counts = c.choose((HEADS, shared, shared), (HEADS + 2 * shared, 0, 0))
    inputs = [c.x(BATCH, tokens, n * width) if n else None for n in counts]
    caches = [c.x(BATCH, shared, past, width) for _ in range(2)]
    tables = c.choose((), (c.floats(9, width // 2), c.floats(9, width // 2)))
    return c.microsoft(
        "GroupQueryAttention",
        *inputs,
        *caches,
        c.given(last),
        np.int32(past + tokens),
        *tables,
        outputs=3,
        num_heads=HEADS,
        kv_num_heads=shared,
        do_rotary=int(bool(tables)),
        rotary_interleaved=c.flag(),
        local_window_size=c.choose(-1, 2),
        softcap=c.choose(0.0, 0.5),
    )


@recipe()
def embedding(c):
    words, segments = (
        c.given(c.random.integers(0, n, (BATCH, 4), "int32")) for n in (9, 2)
    )
    mask = c.given(np.int32(np.arange(4) < lengths(c, 4)[:, None]))
    tables = c.floats(9, 6), c.floats(5, 6), c.floats(2, 6)
    return c.microsoft(
        "EmbedLayerNormalization",
        words,
        segments,
        *tables,
        c.floats(6),
        c.floats(6),
        mask,
        outputs=3,
    )


@recipe()
def guarded_softmax(c):
    """As PyTorch spells attention. One query sees no key, and one value is NaN."""
    seen, values = c.floats(9, 5) > -0.5, c.floats(2, 5, WIDTH)
    seen[c.between(0, 8)] = False
    values[1, c.between(0, 4), 0] = np.nan
    scores = c.add("MatMul", c.x(2, 9, WIDTH), c.x(2, WIDTH, 5))
    weights = c.add(
        "Softmax", c.add("Where", c.given(seen), scores, np.float32("-inf"))
    )
    guarded = c.add("Where", c.add("IsNaN", weights), np.float32(0), weights)
    return c.add("MatMul", guarded, c.given(values))
