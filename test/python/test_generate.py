"""Generation over token ids, against a decoder in NumPy."""

import io
import json

import numpy as np
import pytest
from decoders import CAPACITY, VOCABULARY, compile_model, run_nnc, tiny

import nnc
from utils import container_writer as containers
from utils.tflite_writer import Model, Tensor, constant, write_large

IDS = np.random.default_rng(2).integers(VOCABULARY, size=CAPACITY, dtype=np.int32)


def assert_near(logits, expected, share=1e-4):
    np.testing.assert_allclose(logits, expected, atol=share * np.abs(expected).max())


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return compile_model(tiny()[1], tmp_path_factory.mktemp("tiny"), "--only-generate")


@pytest.fixture
def generator(bundle):
    return nnc.Generator(nnc.load(bundle, backend="reference"))


@pytest.fixture
def prompt(tmp_path):
    np.save(tmp_path / "prompt.npy", IDS[:11])
    return tmp_path / "prompt.npy"


@pytest.mark.parametrize(
    ("encoding", "backend", "flags", "share"),
    [
        ("int4_b32", "opencl", ["--target=generic"], 1e-4),
        ("int8", "opencl", [], 1e-4),
        ("int2", "reference", ["--target=generic"], 1e-4),
        ("fp16", "reference", ["--target=generic"], 1e-4),
        ("fp32", "reference", ["--target=generic", "--precision=fp16"], 1e-2),
    ],
)
def test_logits(tmp_path, encoding, backend, flags, share):
    """The prompt ends inside a prefill, and the rest fills the cache."""
    decoder, content = tiny(encoding)
    (tmp_path / "model").write_bytes(content)
    np.save(tmp_path / "prompt.npy", IDS[:21])
    np.save(tmp_path / "next.npy", IDS[21:])
    status, _, errors = run_nnc(
        *("generate", tmp_path / "model", "--backend", backend, *flags),
        *("--tokens", tmp_path / "prompt.npy", "--force", tmp_path / "next.npy"),
        *("--logits", tmp_path / "logits.npy", "--no-self-check"),
    )
    assert status == 0, errors
    assert_near(np.load(tmp_path / "logits.npy"), decoder.logits(IDS)[20:], share)


def test_a_prefill_that_would_pass_the_end_of_the_cache(generator):
    generator.prefill(IDS[:3])
    generator.prefill(IDS[3:])
    assert_near(generator.logits(), tiny()[0].logits(IDS)[-1])
    assert len(list(generator.generate())) == 1
    with pytest.raises(nnc.Error, match=f"cache of {CAPACITY} tokens is full"):
        generator.step()


def test_greedy_tokens_are_the_likeliest(generator):
    generator.prefill(IDS[:5])
    tokens = list(generator.generate(max_tokens=20))
    assert generator.tokens == [*IDS[:5], *tokens]
    assert tokens == list(tiny()[0].logits(generator.tokens)[4:-1].argmax(1))
    generator.rewind(5)
    assert list(generator.generate(stop=[tokens[3]]))[-1] == tokens[3]


def test_rewind_and_reset(generator):
    generator.prefill(IDS[::-1][:40])
    generator.reset()
    generator.prefill(IDS[:30])
    generator.rewind(9)
    assert_near(generator.logits(), tiny()[0].logits(IDS[:9])[-1])


@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1), (5, 1), (0, 0.5), (8, 0.7)])
def test_draws_follow_the_probabilities(generator, top_k, top_p):
    generator.prefill(IDS[:4])
    shares = np.exp(generator.logits().astype(float) / 0.8)
    order = np.argsort(-shares)
    shares[order[top_k or VOCABULARY :]] = 0
    before = np.cumsum(shares[order]) - shares[order]
    shares[order[before >= top_p * shares.sum()]] = 0
    shares /= shares.sum()

    draws, counts = 2000, np.zeros(VOCABULARY)
    for seed in range(draws):
        counts[generator.step(nnc.Sampling(0.8, top_k, top_p, seed))] += 1
        generator.rewind(4)
    assert not counts[shares == 0].any()
    assert (np.abs(counts - draws * shares) <= 4 * np.sqrt(draws * shares) + 2).all()


def test_bad_input_keeps_the_conversation(generator):
    generator.prefill(IDS[:10])
    with pytest.raises(nnc.Error, match=r"151 tokens after 10 do not fit .* 160"):
        generator.prefill(IDS[:151])
    with pytest.raises(ValueError, match=r"token 1 has the id 128, .* ends at 127"):
        generator.prefill([1, VOCABULARY])
    with pytest.raises(nnc.Error, match="cannot rewind to 11 tokens from 10"):
        generator.rewind(11)
    with pytest.raises(nnc.Error, match="temperature"):
        generator.step(nnc.Sampling(temperature=-1))
    assert generator.tokens == list(IDS[:10])
    assert_near(generator.logits(), tiny()[0].logits(IDS[:10])[-1])


def test_the_command_draws_as_the_library_does(bundle, generator, prompt):
    """The command's device runs ahead, and the iterator's does not."""
    _, printed, _ = run_nnc(
        *("generate", bundle, "--backend=reference", "--tokens", prompt, "--json"),
        *("--max-tokens=50", "--temperature=1.5", "--top-k=20", "--seed=7"),
    )
    report = json.loads(printed)
    generator.prefill(IDS[:11])
    sampling = nnc.Sampling(1.5, top_k=20, seed=7)
    assert report["tokens"] == list(generator.generate(sampling, max_tokens=50))
    assert report["stop_reason"] == "max_tokens"
    assert report["prefill_tokens_per_s"] > 0 and report["decode_tokens_per_s"] > 0


@pytest.mark.parametrize(
    ("ids", "problem"),
    [
        ([3, -1], "token 1 has the id -1, but the vocabulary ends at 127"),
        ([1] * 161, "161 tokens after 0 do not fit the cache of 160"),
        ([], "the prompt needs at least one id"),
        ([[1], [2]], "must be one list of ids"),
    ],
)
def test_the_command_refuses_bad_prompts(bundle, prompt, ids, problem):
    np.save(prompt, np.array(ids, np.int64))
    words = "generate", bundle, "--backend=reference", "--tokens", prompt
    status, _, errors = run_nnc(*words)
    assert status == 1 and f"prompt.npy: {problem}" in errors


def test_another_kind_of_model_is_refused(tmp_path):
    model = Model()
    x = model.input(Tensor((1, 8), "float32"))
    model.outputs.append(model.add("TANH", [x], Tensor((1, 8), "float32")))
    bundle = compile_model(model.serialize(), tmp_path, "--target=generic")
    for path in tmp_path / "model", bundle:
        status, _, errors = run_nnc("generate", path, "--backend=reference")
        assert status == 1 and "is no language model" in errors


def test_a_bare_model_keeps_its_signatures_and_its_weights_packed(tmp_path):
    decoder, content = tiny()
    bundle = compile_model(content, tmp_path, "--target=generic,adreno,nvidia")
    assert (bundle / "weights.bin").stat().st_size < len(content)
    model = nnc.load(bundle, backend="reference")
    entry = next(e for e in model.entries if e.name == "decode")
    inputs = {t.signature_name: np.zeros(t.shape, t.dtype) for t in entry.inputs}
    for place, token in enumerate(IDS[:3]):
        inputs["tokens"][:], inputs["input_pos"][:] = token, place
        inputs["mask"][:] = np.where(np.arange(CAPACITY) <= place, 0, -np.inf)
        results = model.run((), inputs, entry="decode")
        inputs |= zip([t.signature_name for t in entry.outputs], results, strict=True)
        logits = inputs.pop("logits")
    assert_near(logits.ravel(), decoder.logits(IDS[:3])[-1])


def counting_model():
    """A container whose logits count the ids so far, in a state that is no cache.

    One embedder gives each id's column, and the other doubles it.
    """

    def floats(*shape, name=""):
        return Tensor(shape, "float32", name=name)

    def serialized(make):
        file = io.BytesIO()
        write_large({"decode": make(1), "prefill_4": make(4)}, file)
        return file.getvalue()

    def embedder(length):
        model = Model()
        ids = model.input(Tensor((1, length), "int32", name="token_ids"))
        table, rows = constant(np.eye(8), "float32"), floats(1, length, 8)
        model.outputs.append(model.add("GATHER", [table, ids], rows))
        return model

    def decoder(length):
        model = Model()
        model.input(Tensor((length,), "int32", name="input_pos"))
        model.input(floats(1, 1, length, 40, name="mask"))
        parts = [
            model.input(floats(1, length, 8, name=name))
            for name in ("embeddings", "per_layer_embeddings")
        ]
        old = model.input(floats(1, 8, name="kv_cache_c_0"))
        both = model.add("ADD", parts, floats(1, length, 8))
        new = model.add("SUM", [both, constant([1], "int32")], floats(1, 8))
        for name in "kv_cache_c_0", "logits":
            total = model.add("ADD", [old, new], floats(1, 8, name=name))
            model.outputs.append(total)
        return model

    kinds = {"prefill_decode": decoder, "embedder": embedder}
    kinds["per_layer_embedder"] = embedder
    return containers.litertlm(
        [(containers.MODEL, serialized(kinds[k]), f"tf_lite_{k}") for k in kinds]
    )


def test_a_recurrent_state_sees_each_token_once(tmp_path):
    bundle = compile_model(counting_model(), tmp_path, "--target=generic")
    generator = nnc.Generator(nnc.load(bundle, backend="reference"))

    def check():
        counts = np.bincount(generator.tokens, minlength=8)
        assert list(generator.logits()) == list(2 * counts)

    generator.prefill([5, 1, 5, 2, 5, 3, 7, 7])
    check()
    assert list(generator.generate(max_tokens=6)) == [5] * 6
    check()
    generator.rewind(3)
    check()
    generator.prefill([4] * 37)
    check()
    generator.reset()
    generator.prefill([6])
    check()
