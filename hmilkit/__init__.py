"""Learn from raw nested documents with no feature engineering, and ship one ONNX file."""
