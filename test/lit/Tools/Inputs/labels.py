"""Label files as they are published."""

import json
from pathlib import Path

import numpy as np
from harness import Echo

echo = Echo(four="f32[1, 4]", imagenet="f32[1001]", thousand="f32[1000]")
np.save("four.npy", [0.1, 0.4, 0.3, 0.2])
np.save("imagenet.npy", np.arange(1001.0))
np.save("thousand.npy", np.arange(1000.0))


def best(text, entry="four"):
    """The labels of the best three classes."""
    Path("labels").write_bytes(text if isinstance(text, bytes) else text.encode())
    printed = echo.run(entry, f"{entry}.npy", "--top=3", "--labels=labels")
    return [" ".join(line.split()[2:]) for line in printed.splitlines()[1:4]]


def refuses(message, text, entry="four"):
    Path("labels").write_bytes(text if isinstance(text, bytes) else text.encode())
    echo.refuses(message, entry, f"{entry}.npy", "--labels=labels")


def table(row, names, start=0):
    """Sorted by name, as a spreadsheet may leave it."""
    rows = sorted((name, i) for i, name in enumerate(names, start))
    return "".join(row.format(i=i, name=name) + "\n" for name, i in rows)


ROWS = [
    *("{i}" + gap + "{name}" for gap in (" ", "  ", "\t", ":", ": ", ",", ";", " = ")),
    *("{i}. {name}", "{i} - {name}", "{i:03} {name}", "{i}.0,{name},,"),
    *('"{i}","{name}"', "{name},{i}", "{name} {i}", '"{name}"\t"{i}"'),
]
names = ["ant", "sea lion", "café", "2 euro"]
plain = "\n".join(names)
for text in [
    plain,
    plain + "\n\n",
    plain.replace("\n", "\r\n") + "\r\n",
    plain.replace("\n", "\r"),
    plain.encode("utf-8-sig"),
    plain.encode("utf-16"),
    "background\n" + plain,
    plain.replace("\n", "\n\n"),
    *(table(row, names, start) for row in ROWS for start in (0, 1)),
    "Animals of 2024\n\nindex,name\n" + table("{i},{name}", names) + ",\n# end",
    table("{i} {name}", ["background", *names]),
    "mid,index,display_name,notes\n" + table('/m/{i},{i},"{name}","a, b"', names),
    str(dict(enumerate(names))).replace(", ", ",\n "),
    json.dumps(names, indent=1),
    json.dumps({i: [f"n{i}", name] for i, name in enumerate(names)}),
    json.dumps({name: i for i, name in enumerate(names)}, sort_keys=True),
    json.dumps({"layers": 2, "id2label": dict(enumerate(names))}),
    "\ufeff0 ant\r\n1 sea lion\r\n2 café\r\n3 2 euro\r\n",
]:
    assert best(text) == names[1:], text

assert best("0 ant\n3 dog") == ["", "", "dog"]
assert best("ant\n\ncat\ndog") == ["", "cat", "dog"]
assert best("0\n1\n2\n3") == ["1", "2", "3"]
assert best("1 euro\n2 euro\n5 euro\n10 euro") == ["2 euro", "5 euro", "10 euro"]
assert best("a\n\x1b[2J\nc\nd")[0] == "\\1B[2J"
assert best("c 1\nc 10\nc 2\nc 3") == ["c 10", "c 2", "c 3"]
assert best("3 :\n0 a\n1 ,\n2 b") == [",", "b", ":"]

# ImageNet's models and lists come with and without a background class.
synsets = [f"n{i}" for i in range(1000)]
for listed in synsets, ["background", *synsets]:
    for entry in "imagenet", "thousand":
        for text in "\n".join(listed), table("{i} {name}", listed):
            assert best(text, entry) == ["n999", "n998", "n997"], (entry, text[:30])
for entry in "imagenet", "thousand":
    assert best(table("{i} {name}", synsets, 1), entry)[0] == "n999"

# What could be off by one is refused, with its line.
refuses("indices 0 to 2, but the model's classes are 0 to 3", "0 a\n1 b\n2 c")
refuses("indices 0 to 4", "0 a\n1 b\n2 c\n3 d\n4 e")
refuses("indices 0 to 79", table("{i} {name}", synsets[:80]), "imagenet")
lacking = table("{i} {name}", synsets).replace("0 n0\n", "", 1)
refuses("indices 1 to 999", lacking, "imagenet")
refuses("line 4 is empty", "\n".join([*synsets[:3], "", *synsets[3:]]), "imagenet")
refuses('line 4, "1 d", has the same index as "b"', "2 a\n1 b\n0 c\n1 d")
refuses('line 2, "11 b", names no class', "2 a\n11 b\n0 c\n3 d")
refuses('line 3, "c", has no index', "2 a\n1 b\nc\n3 d")
refuses('line 1, "n/a b", has no index', "n/a b\n2 c\n0 a\n3 d")
for row in "{i}E+00,{name}", "x,{i},{name}", "10{i},{name}":
    refuses("has a column of numbers", table(row, names))
refuses("is not valid JSON", json.dumps(names, indent=1).replace('"\n]', '",\n]'))
refuses("line 3 is not UTF-8", plain.encode("latin-1"))
refuses("is JSON, but neither", '{"a": "b"}')

for text, count in ("", 0), ("a\nb\nc", 3), ("a\nb\nc\nd\ne", 5):
    Path("labels").write_text(text)
    message = f"labels: has {count} labels for 4 classes"
    echo.refuses(message, "four", "four.npy", "--labels=labels")
echo.refuses("not a text file", "four", "four.npy", "--labels=four.npy")
