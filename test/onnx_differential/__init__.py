"""Compares nnc with ONNX Runtime on seeded random operators; see test/README.md."""
