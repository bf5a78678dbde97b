<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>app.ingot.ingot</id>
  <name>Ingot</name>
  <summary>Explore, re-cast and requantize model checkpoints</summary>
  <metadata_license>MIT</metadata_license>
  <project_license>MIT</project_license>
  <description>
    <p>
      Ingot opens a safetensors or ONNX model at once, shows its tensors and their values, previews what a
      cast or a quantization would do, and exports a file that transformers, vLLM, ComfyUI or onnxruntime loads.
      It needs no Python, no GPU and little memory.
    </p>
  </description>
  <launchable type="desktop-id">ingot.desktop</launchable>
  <provides>
    <binary>ingot</binary>
    <binary>ingot-cli</binary>
  </provides>
  <content_rating type="oars-1.1"/>
  <releases>
    <release version="0.1.0" date="2027-01-02"/>
  </releases>
</component>
