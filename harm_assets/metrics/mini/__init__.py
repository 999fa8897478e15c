"""`harm_mini` and `refusal_mini`: one small model that ships trained. docs/harm-mini.md is its card."""

import os

# ONNX Runtime reports its use to Microsoft unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
