"""--top on models that are no classifiers."""

from pathlib import Path

import numpy as np
from harness import nnc

# With codes of zero, each box is its anchor: a centre, a height and a width.
Path("model.nnir").write_text("""
entry @ssd(%scores: f32[1, 3, 4]) {
  %codes: f32[1, 3, 4] = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
  %anchors: f32[3, 4] = [0.2, 0.3, 0.2, 0.2, 0.7, 0.5, 0.4, 0.8, 0.1, 0.9, 0.2, 0.2]
  %b, %c, %s, %n = detection_post_process(%codes, %scores, %anchors, classes=3,
      max_detections=4, score_threshold=0.25, overlap_threshold=0.5,
      scales=[10.0, 10, 5, 5])
  %small: u8<0.125, 0> = quantize(%s)
  return %small, %b, %n, %c
}
entry @anchors(%x: f32[1, 16, 16, 3], %b: f32[1, 6, 16], %s: f32[1, 6, 1]) {
  return %b, %s
}
entry @confidence(%x: f32[1, 16, 16, 3], %b: f32[1, 6, 16], %s: f32[1, 6, 1]) {
  return %s, %b
}
entry @suppressed(%s: f32[1, 6], %b: f32[1, 6, 4]) { return %s, %b }
entry @one_box(%x: f32[1, 3, 16, 16], %b: f32[1, 4], %s: f32[1, 6]) { return %b, %s }
entry @yolo(%x: f32[1, 3, 16, 16], %y: f32[1, 7, 20]) { return %y }
entry @letters(%x: f32[1, 16, 16, 1], %y: f32[1, 2, 3]) {
  %p = softmax(%y)
  return %p
}
""")
nnc("model.nnir", "-o", "bundle", "--target=generic")


def rows(*arguments, status=0):
    printed = nnc("run", "bundle", "--backend=reference", *arguments, status=status)
    lines = (" ".join(line.split()) for line in printed.splitlines())
    return [line for line in lines if not line.startswith("nnc: note")]


np.save("scores.npy", [[0, 0.5, 0, 0], [0, 0, 0, 0.875], [1, 0, 0.125, 0]])
found = [
    "class score top left bottom right label",
    "2 0.8750 0.500 0.100 0.900 0.900 cat",
    "0 0.5000 0.100 0.200 0.300 0.400 ant",
]
for text in "ant\nbee\ncat", "???\nant\nbee\ncat", "0 ant\n2 cat", "3 cat\n1 ant":
    Path("labels").write_text(text)
    assert rows("scores.npy", "--labels=labels") == found, text
assert rows("scores.npy", "--labels=labels", "--top=1") == found[:2]
np.save("nothing.npy", np.zeros((3, 4)))
assert rows("nothing.npy", "--top=3") == ["no detections"]

for entry in "anchors", "confidence", "suppressed", "one_box", "yolo":
    (message,) = rows("--entry", entry, "--seed=1", "--top=1", status=1)
    assert "may be about boxes, points or pixels" in message, entry
assert rows("--entry=letters", "--seed=1", "--top=1")[3] == "item 1:"

np.save("x.npy", np.zeros((3, 16, 16)))
np.save("b.npy", np.full(4, 100.0))
np.save("s.npy", [1.0, 2, 3, 9, 4, 5])
for name in "s", "out1":
    best = rows("--entry=one_box", "x.npy", "b.npy", "s.npy", "--scores", name)
    assert best[1] == "3 9.0000"
assert "no output is called" in rows("scores.npy", "--scores=out4", status=1)[0]
