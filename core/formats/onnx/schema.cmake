# The protobuf schema of ONNX models.
