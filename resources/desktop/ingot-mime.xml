<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-safetensors">
    <comment>safetensors checkpoint</comment>
    <icon name="ingot"/>
    <glob pattern="*.safetensors"/>
  </mime-type>
  <mime-type type="application/x-safetensors-index">
    <comment>safetensors shard index</comment>
    <icon name="ingot"/>
    <sub-class-of type="application/json"/>
    <glob pattern="*.safetensors.index.json" weight="60"/>
    <glob pattern="*.safetensors.index.fp16.json" weight="60"/>
    <glob pattern="*.safetensors.index.bf16.json" weight="60"/>
    <glob pattern="*.safetensors.fp16.index.json" weight="60"/>
  </mime-type>
  <mime-type type="application/x-onnx">
    <comment>ONNX model</comment>
    <icon name="ingot"/>
    <glob pattern="*.onnx"/>
  </mime-type>
  <mime-type type="application/x-gguf">
    <comment>GGUF model</comment>
    <icon name="ingot"/>
    <glob pattern="*.gguf"/>
  </mime-type>
  <mime-type type="application/x-pytorch">
    <comment>PyTorch checkpoint</comment>
    <icon name="ingot"/>
    <glob pattern="*.pt"/>
    <glob pattern="*.pth"/>
    <glob pattern="*.ckpt"/>
    <glob pattern="*pytorch_model*.bin" weight="60"/>
  </mime-type>
  <mime-type type="application/x-safetensors-zstd">
    <comment>safetensors checkpoint (zstd-compressed)</comment>
    <icon name="ingot"/>
    <sub-class-of type="application/zstd"/>
    <glob pattern="*.safetensors.zst" weight="60"/>
  </mime-type>
  <mime-type type="application/x-onnx-zstd">
    <comment>ONNX model (zstd-compressed)</comment>
    <icon name="ingot"/>
    <sub-class-of type="application/zstd"/>
    <glob pattern="*.onnx.zst" weight="60"/>
  </mime-type>
  <mime-type type="application/x-ingot-archive">
    <comment>Ingot model archive</comment>
    <icon name="ingot"/>
    <glob pattern="*.ingot"/>
  </mime-type>
</mime-info>
