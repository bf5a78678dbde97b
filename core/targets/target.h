#pragma once

#include "core/formats/writer.h"
#include "core/model/options.h"
#include "core/quant/quantize.h"

namespace ingot {

/// What happens to one tensor.
struct Decision {
    enum class Action : std::uint8_t { Copy, Cast, Quantize, Drop };

    Action action = Action::Copy;
    /// The type to cast to. When quantizing, the type to cast to if the tensor is kept from that.
    std::optional<DType> cast;
    std::optional<Scheme> scheme;
    std::string_view mix;   ///< The mix that chose the scheme, if the rule named one.
    std::optional<Fit> fit; ///< Empty for the scheme's default.
    bool clamp = false;
    bool isNamed = false; ///< The rule names its tensors, and is not one for all.
    bool isKeptByUser = false;
    std::size_t rule = 0; ///< Which of the plan's rules asked for it.
    std::string kept;     ///< Why it does not get what the plan asked for: "a norm". Empty if it does.
    std::string note;     ///< What else the user should see: "converted with the q_proj that it is fused to".

    /// What was kept from it and why, and the note; empty if there is nothing to say.
    [[nodiscard]] std::string remark() const;
    /// Takes back a quantization, leaving the cast if there is one; or takes back a cast.
    void keep(std::string reason);
};

/// What a target is asked to judge and to build.
struct Request {
    const Checkpoint& source; ///< As prepared.
    const Options& options;
};

/// A choice that only this runtime offers. Its flag, its key in a recipe and its place in the window follow from this.
struct TargetOption {
    std::string_view name;
    bool takesFile = false; ///< Otherwise it is a switch.
    std::string_view title; ///< In the window.
    std::string_view help;
    /// Whether it bears on such a conversion; null if it bears on all. A plan must have one, which `needs` describes.
    bool (*suits)(std::optional<DType> cast, const std::optional<Scheme>& scheme) = nullptr;
    std::string_view needs;
    /// If set, it takes one of these values, each with its title. The default is first; a model may offer none.
    Metadata (*choices)(const Checkpoint& source) = nullptr;
};

/// A runtime's rules: which tensors may be converted, and how quantized ones are stored.
/// Adding one takes a subclass and a line in registry.cpp.
class Target {
public:
    virtual ~Target() = default;

    /// As `--for` spells it.
    [[nodiscard]] virtual std::string_view name() const = 0;
    /// For menus: "transformers and vLLM".
    [[nodiscard]] virtual std::string_view title() const = 0;
    /// The format that the runtime loads.
    [[nodiscard]] virtual const Writer& writer() const = 0;
    /// Whether it can be given this model, by its format. Most runtimes take any that holds only weights.
    [[nodiscard]] virtual bool takes(const Checkpoint& source) const { return source.folder != nullptr; }
    [[nodiscard]] virtual std::span<const TargetOption> options() const { return {}; }
    /// The schemes to offer, most bits first. review() may accept other options of the same families.
    [[nodiscard]] virtual std::vector<Scheme> schemes() const = 0;

    /// A line on the hardware and the software that a scheme calls for; empty if there is nothing to say.
    [[nodiscard]] virtual std::string_view adviceOn(const Scheme& /*scheme*/) const { return {}; }
    /// Those worth weighing against each other for a size.
    [[nodiscard]] virtual std::vector<Scheme> budgetSchemes() const { return schemes(); }
    /// Whether the runtime can load a weight that is quantized already.
    [[nodiscard]] virtual bool loads(const Quantized& /*weight*/) const { return true; }
    /// Whether the runtime takes a single file, even of a model that came as a folder.
    [[nodiscard]] virtual bool loadsOneFile() const { return false; }

    /// The pass that makes a model what the runtime expects, before any tensor is converted. Throws Error.
    [[nodiscard]] virtual CheckpointPtr adapt(CheckpointPtr source, const Options& /*options*/) const { return source; }

    /// Holds the decisions, one for each source tensor, to the runtime's rules, from headers alone: keeps what is
    /// not safe, and may change a scheme or add a tensor, with a note. Throws Error for what cannot be done at all.
    /// Tensors already kept for their values arrive with their reason, and must stay kept.
    virtual void review(const Request& request, std::span<Decision> decisions) const = 0;

    /// Groups of tensors that must share one scheme, by index.
    [[nodiscard]] virtual std::vector<std::vector<std::size_t>> fusedGroups(const Checkpoint& /*source*/) const {
        return {};
    }

    /// Makes the quantized form of one tensor, from the options that follow from its decision. Safe from any thread.
    using Quantize = std::function<Tensor(const Tensor&, const Decision&, QuantizeOptions)>;
    /// For carrying out reviewed decisions. The request must outlive it.
    [[nodiscard]] virtual Quantize quantizer(const Request& request, std::span<const Decision> decisions) const = 0;
    /// Records in the converted model what its runtime must know of the conversion, and adds notices for the user.
    virtual void finish(const Request& /*request*/, std::span<const Decision> /*decisions*/,
                        Checkpoint& /*result*/) const {}
    /// The memory that a converted model's weights take once the runtime has loaded them on a CPU.
    [[nodiscard]] virtual std::uint64_t loadedSize(const Checkpoint& result) const { return result.storedSize(); }
};

} // namespace ingot
