#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

/// The names that the layers of an image pipeline's models have in ComfyUI, and those that they have elsewhere.
namespace ingot::family {

/// A table of both names. The other one is diffusers', unless it says otherwise.
enum class Naming : std::uint8_t {
    None,
    Unknown, ///< The names differ, and there is no table.
    AuraFlow,
    Cosmos,
    Flux,
    HunyuanVideo,
    Ltx,
    Lumina,
    PixArt,
    Sd3,
    Unet,
    Wan,
    ZImage,
    WanVae,
    Clip,     ///< transformers 5's.
    OpenClip, ///< The other name is transformers'.
    QwenVl,   ///< transformers 5's.
    QwenGguf,
    T5Gguf,
};

/// A layer under its original name, and the layers that hold its rows under the other naming, in order.
/// A name may also be that of one tensor, or of a module that keeps the names inside it.
struct SplitLayer {
    std::string original;
    std::vector<std::string> parts;
    /// If it gives just a scale and a shift, the other naming has them the other way round.
    bool swapsHalves = false;
};

/// Whether the name of some tensor starts so.
using HasName = std::function<bool(std::string_view start)>;

/// The layers of the blocks with this number, and those outside blocks. Of two that match a name, the first is meant.
std::vector<SplitLayer> layersOf(Naming naming, std::string_view number, const HasName& has);

/// Those of a UNet. `has` is asked in diffusers' names.
std::vector<SplitLayer> unetLayers(int resnetsPerLevel, const HasName& has);

} // namespace ingot::family
