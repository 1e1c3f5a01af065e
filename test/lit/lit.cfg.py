"""lit's configuration. Run the tests with build/bin/nnc-lit; see test/README.md."""

# lit defines `config` and `lit_config`.
# ruff: noqa: F821

import os
import re
import shlex
import subprocess
import sys

import lit.formats

lit_config.load_config(config, lit_config.params["site_config"])
bin_dir = os.path.join(config.build_dir, "bin")

config.name = "nnc"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".nnir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.build_dir, "test", "lit")

# lit passes on few variables by itself, but OpenCL drivers and compilers need theirs.
config.environment.update(os.environ)
config.environment["PATH"] = os.pathsep.join(
    [bin_dir, config.llvm_tools_dir, os.environ["PATH"]]
)
config.environment["XDG_CACHE_HOME"] = os.path.join(config.build_dir, "test", "cache")

config.substitutions += [
    ("%check-values", shlex.quote(os.path.join(bin_dir, "nnc-test")) + " check-values"),
    ("%nnc", shlex.quote(os.path.join(bin_dir, "nnc"))),
    ("%python", shlex.quote(sys.executable) + " -B"),
    ("%root", shlex.quote(config.source_dir)),
    ("%build", shlex.quote(config.build_dir)),
]

devices = subprocess.run(
    [os.path.join(bin_dir, "nnc"), "devices"],
    capture_output=True,
    text=True,
    check=False,
)
if "NVIDIA" in devices.stdout:
    config.available_features.add("nvidia")
if re.search(r"NVIDIA G?H[128]00?\b", devices.stdout):
    config.available_features.add("hopper")
