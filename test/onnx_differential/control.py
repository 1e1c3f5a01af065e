"""Branches, loops and recurrent operators."""

import numpy as np

from utils.onnx_writer import Graph

from .case import recipe


def branch(c, operator, *outer):
    graph = Graph()
    graph.output(graph.add(operator, *outer), dtype="float32")
    return graph


@recipe()
def branches(c):
    """The inner branch reads a tensor from two graphs further out."""
    a, b = c.x(2, 3), c.x(3)
    inner = Graph()
    sides = {"then_branch": branch(c, "Add", a, b), "else_branch": branch(c, "Neg", a)}
    inner.output(inner.add("If", c.either(c.floats() > 0), **sides), dtype="float32")
    return c.add(
        "If",
        c.either(c.floats() > 0),
        then_branch=inner,
        else_branch=branch(c, "Mul", a, b),
    )


def loop_body(c, step, limit):
    """Adds `step` and the iteration's number to a total; with `limit`, up to that."""
    body = Graph()
    number = body.input(c.fresh_name(), "int64", ())
    condition = body.input(c.fresh_name(), "bool", ())
    total = body.input(c.fresh_name(), "float32", (3,))
    total = body.add("Sum", total, step, body.add("Cast", number, to=1))
    if limit:
        condition = body.add("Less", body.add("ReduceMax", total, keepdims=0), limit)
    body.output(body.add("Identity", condition), dtype="bool")
    body.output(total, dtype="float32")
    if not limit:
        body.output(body.add("Neg", total), dtype="float32")
    return body


@recipe()
def loops(c):
    count, start, step = np.int64(c.between(1, 6)), c.x(3), c.x(3, low=0.5)
    limit = c.x(low=0, high=9)
    return [
        *c.add_many(
            2, "Loop", count, np.bool_(True), start, body=loop_body(c, step, None)
        ),
        c.add(
            "Loop",
            c.maybe(c.either(count)),
            c.either(c.floats() > -0.5),
            start,
            body=loop_body(c, step, limit),
        ),
    ]


@recipe()
def scan(c):
    body = Graph()
    total, row = (body.input(c.fresh_name(), "float32", (3,)) for _ in range(2))
    total = body.add("Add", body.add("Tanh", total), row)
    body.output(total, body.add("Mul", total, row), dtype="float32")
    return c.add_many(
        2,
        "Scan",
        c.x(3),
        c.x(3, 3),
        body=body,
        num_scan_inputs=1,
        **{
            f"scan_{side}_{what}": [c.flag()]
            for side in ("input", "output")
            for what in ("axes", "directions")
        },
    )


@recipe()
def recurrent(c):
    name, gates, functions = c.choose(("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
    direction = c.choose("forward", "reverse", "bidirectional")
    ways, steps, units = 1 + (direction == "bidirectional"), c.between(1, 4), 3
    options = {"direction": direction, "hidden_size": units}
    if c.flag():
        options["clip"] = 0.7
    if c.flag():
        options["activations"] = [
            c.choose("Tanh", "Sigmoid", "Relu") for _ in range(ways * functions)
        ]
    inputs = [
        c.x(steps, 2, 5),
        c.floats(ways, gates * units, 5),
        c.floats(ways, gates * units, units),
        c.maybe(c.floats(ways, 2 * gates * units)),
        c.maybe(c.given(np.int32(c.between(1, steps, 2)))),
        c.maybe(c.x(ways, 2, units)),
    ]
    if name == "GRU":
        options["linear_before_reset"] = c.flag()
    if name == "LSTM":
        options["input_forget"] = c.flag()
        inputs += [c.maybe(c.x(ways, 2, units)), c.maybe(c.floats(ways, 3 * units))]
    return c.add_many(2 + (name == "LSTM"), name, *inputs, **options)
