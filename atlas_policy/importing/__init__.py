"""Turning other frameworks' exports into one ONNX file with a contract. Start at `convert.py`."""
